// Package socket has ROUTER and DEALER sockets: asynchronous, multipart messaging over
// tcp, ipc, inproc, tls, ws and wss, with requests, backpressure and reconnection built in.
//
// A [Router] knows each peer by its routing id and sends to the one that you name. A [Dealer]
// spreads what it sends over its peers by their weights. Either can bind and connect, any number
// of times, and every method is safe for concurrent use.
//
// Sending copies the parts, so they are yours again when the call returns. Success means that the
// record is admitted: queued for one connection, whole. It is never sent again on a later one.
//
// A received [Message] is yours to keep. Calling its Release is optional, and saves an allocation.
//
// Failures are of type [*Error], and match both a [Result] and an errno under errors.Is.
package socket
