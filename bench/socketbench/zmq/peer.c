/* The libzmq side of the socket scenarios.
 *
 *   peer echo | sink                         a ROUTER; prints its URL
 *   peer latency  URL SECONDS SIZE 1         a DEALER; prints its figure, p50 and p99 in microseconds
 *   peer requests URL SECONDS SIZE WINDOW
 *   peer one-way  URL SECONDS SIZE 1
 *   peer peers    URL SECONDS SIZE PEERS
 *
 * It does less than baton does: replies are counted, not matched to requests, and nothing times out.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <time.h>
#include <zmq.h>

static void *context;
static const char *url;
static double seconds;
static size_t size;
static char *payload;

static void check(int ok, const char *what) {
	if (!ok) {
		fprintf(stderr, "libzmq peer: %s: %s\n", what, zmq_strerror(zmq_errno()));
		exit(1);
	}
}

static double now(void) {
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return (double)t.tv_sec + (double)t.tv_nsec / 1e9;
}

static void *open_socket(int type) {
	void *socket = zmq_socket(context, type);
	check(socket != NULL, "socket");
	int high_water = 32000, backlog = 4096; /* as many small messages as baton queues */
	zmq_setsockopt(socket, ZMQ_SNDHWM, &high_water, sizeof high_water);
	zmq_setsockopt(socket, ZMQ_RCVHWM, &high_water, sizeof high_water);
	zmq_setsockopt(socket, ZMQ_BACKLOG, &backlog, sizeof backlog);
	return socket;
}

static void serve(int echo) {
	void *router = open_socket(ZMQ_ROUTER);
	check(zmq_bind(router, "tcp://127.0.0.1:*") == 0, "bind");
	char bound[64];
	size_t length = sizeof bound;
	zmq_getsockopt(router, ZMQ_LAST_ENDPOINT, bound, &length);
	printf("%s\n", bound);
	fflush(stdout);

	zmq_msg_t id, body;
	zmq_msg_init(&id);
	zmq_msg_init(&body);
	for (uint64_t count = 0;;) {
		check(zmq_msg_recv(&id, router, 0) >= 0 && zmq_msg_recv(&body, router, 0) >= 0, "receive");
		if (echo) {
			check(zmq_msg_send(&id, router, ZMQ_SNDMORE) >= 0 && zmq_msg_send(&body, router, 0) >= 0, "send");
		} else if (zmq_msg_size(&body) > 0) {
			count++;
		} else { /* an empty message asks for the count */
			check(zmq_msg_send(&id, router, ZMQ_SNDMORE) >= 0 && zmq_send(router, &count, sizeof count, 0) >= 0, "send");
		}
	}
}

static void send_one(void *dealer) {
	zmq_msg_t message; /* a constant buffer, which libzmq neither copies nor frees */
	zmq_msg_init_data(&message, payload, size, NULL, NULL);
	check(zmq_msg_send(&message, dealer, 0) >= 0, "send");
}

static int receive_one(void *dealer, int flags) {
	zmq_msg_t message;
	zmq_msg_init(&message);
	int length = zmq_msg_recv(&message, dealer, flags);
	zmq_msg_close(&message);
	check(length == (int)size || (flags && length < 0), "receive");
	return length >= 0;
}

static uint64_t ask_count(void *dealer) {
	uint64_t count;
	check(zmq_send(dealer, "", 0, 0) == 0 && zmq_recv(dealer, &count, sizeof count, 0) >= 0, "count");
	return count;
}

/* dial returns a DEALER that has made one round trip. */
static void *dial(void) {
	void *dealer = open_socket(ZMQ_DEALER);
	check(zmq_connect(dealer, url) == 0, "connect");
	ask_count(dealer);
	return dealer;
}

static int ascending(const void *a, const void *b) {
	double x = *(const double *)a, y = *(const double *)b;
	return (x > y) - (x < y);
}

static void latency(void) {
	enum { most = 1 << 22 };
	void *dealer = dial();
	double *micros = malloc(most * sizeof *micros);
	size_t n = 0;
	for (double start = now(), end = start + seconds; start < end && n < most;) {
		send_one(dealer);
		receive_one(dealer, 0);
		double finish = now();
		micros[n++] = (finish - start) * 1e6;
		start = finish;
	}
	qsort(micros, n, sizeof *micros, ascending);
	printf("%f %f %f\n", micros[n / 2], micros[n / 2], micros[n * 99 / 100]);
}

static void requests(int window) {
	void *dealer = dial();
	double start = now();
	for (int i = 0; i < window; i++) send_one(dealer);
	uint64_t count = 0;
	for (; count % 64 || now() < start + seconds; count++) {
		receive_one(dealer, 0);
		send_one(dealer);
	}
	printf("%f 0 0\n", (double)count / (now() - start));
}

static void one_way(void) {
	void *dealer = dial();
	double start = now();
	uint64_t count = 0;
	for (; count % 1024 || now() < start + seconds; count++) send_one(dealer);
	check(ask_count(dealer) == count, "messages were lost");
	printf("%f 0 0\n", (double)count / (now() - start));
}

/* peers uses epoll, since zmq_poll's cost grows with the number of sockets. */
static void peers(int n) {
	int poller = epoll_create1(0);
	void **dealers = malloc((size_t)n * sizeof *dealers);
	struct epoll_event *events = malloc((size_t)n * sizeof *events);
	for (int i = 0; i < n; i++) {
		int fd;
		size_t length = sizeof fd;
		dealers[i] = dial();
		zmq_getsockopt(dealers[i], ZMQ_FD, &fd, &length);
		events[i] = (struct epoll_event){.events = EPOLLIN, .data.ptr = dealers[i]};
		check(epoll_ctl(poller, EPOLL_CTL_ADD, fd, &events[i]) == 0, "epoll_ctl");
	}
	double start = now();
	for (int i = 0; i < n; i++) send_one(dealers[i]);
	uint64_t count = 0;
	for (int ready = n; now() < start + seconds; ready = epoll_wait(poller, events, n, 100)) {
		for (int i = 0; i < ready; i++) {
			for (; receive_one(events[i].data.ptr, ZMQ_DONTWAIT); count++) send_one(events[i].data.ptr);
		}
	}
	printf("%f 0 0\n", (double)count / (now() - start));
}

int main(int argc, char **argv) {
	struct rlimit files;
	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &files);
	context = zmq_ctx_new();
	zmq_ctx_set(context, ZMQ_MAX_SOCKETS, 4096);
	if (argc == 2) serve(strcmp(argv[1], "echo") == 0);

	check(argc == 6, "arguments");
	url = argv[2];
	seconds = atof(argv[3]);
	size = (size_t)atol(argv[4]);
	payload = calloc(size, 1);
	if (strcmp(argv[1], "latency") == 0) latency();
	if (strcmp(argv[1], "requests") == 0) requests(atoi(argv[5]));
	if (strcmp(argv[1], "one-way") == 0) one_way();
	if (strcmp(argv[1], "peers") == 0) peers(atoi(argv[5]));
	return 0;
}
