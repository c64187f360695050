package socketbench

import (
	"context"
	"fmt"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/baton-go/baton/bench/harness"
)

// gRPC gets its fastest settings: standing workers, and windows large enough to turn their estimation off.
const (
	grpcWorkers = 256
	grpcWindow  = 4 << 20
)

func grpcEcho(ctx context.Context, _ []string) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	server := grpc.NewServer(grpc.NumStreamWorkers(grpcWorkers), grpc.StaticStreamWindowSize(grpcWindow), grpc.StaticConnWindowSize(grpcWindow))
	server.RegisterService(&grpc.ServiceDesc{ServiceName: "bench", Methods: []grpc.MethodDesc{{
		MethodName: "Echo",
		Handler: func(_ any, _ context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
			message := new(wrapperspb.BytesValue)
			return message, decode(message)
		},
	}}}, nil)
	context.AfterFunc(ctx, server.Stop)
	fmt.Println(listener.Addr())
	return server.Serve(listener)
}

func grpcCalls(ctx context.Context, address string, d time.Duration, l load) (harness.Sample, error) {
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithStaticStreamWindowSize(grpcWindow), grpc.WithStaticConnWindowSize(grpcWindow))
	if err != nil {
		return harness.Sample{}, err
	}
	defer conn.Close()
	call := func(payload []byte) (int, error) {
		var reply wrapperspb.BytesValue
		err := conn.Invoke(ctx, "/bench/Echo", wrapperspb.Bytes(payload), &reply)
		return len(reply.Value), err
	}
	if _, err := call(nil); err != nil {
		return harness.Sample{}, err
	}
	return callFor(d, l, call)
}
