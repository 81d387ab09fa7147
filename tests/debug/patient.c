/*
 * A program with planted faults, for the tools to find. Its argument picks the scene. A scene that
 * is to be looked at from outside prints "ready". The tests know these functions by name.
 */
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>
#include <weft.h>

/* Keeps a function's own frame: it is not inlined, and its last call is not a jump. */
#define FRAME static __attribute__((noinline))
#define REQUIRE(condition) ((condition) ? (void)0 : fail(#condition))

/* Longer than the keeper takes to find a deadlock. */
#define LONG_WAIT_NS (3300 * WEFT_MILLISECOND)

static weft_chan *chan;
static weft_mutex left = WEFT_MUTEX_INIT, right = WEFT_MUTEX_INIT;
static atomic_bool stop;
static atomic_int arrived;
static int pipe_fds[2];
static long number;

static _Noreturn void fail(const char *condition)
{
	dprintf(STDERR_FILENO, "patient: failed: %s\n", condition);
	_exit(3);
}

static void go(const char *name, weft_fn *fn)
{
	REQUIRE(!weft_go_with(&(weft_task_options){.name = name}, fn, NULL));
}

static void say_ready(void)
{
	REQUIRE(write(STDOUT_FILENO, "ready\n", 6) == 6);
}

static void await_arrivals(long count)
{
	do
		weft_sleep(20 * WEFT_MILLISECOND);
	while (arrived < count);
	weft_sleep(50 * WEFT_MILLISECOND);
}

static void nap(int64_t ns)
{
	REQUIRE(!nanosleep(&(struct timespec){ns / WEFT_SECOND, ns % WEFT_SECOND}, NULL));
}

FRAME int await_letter(void)
{
	int letter = 0;

	arrived++;
	return weft_chan_recv(chan, &letter, WEFT_FOREVER) ? 0 : letter;
}

FRAME int receiver(void *arg)
{
	return await_letter() + (arg != NULL);
}

FRAME int locked_receiver(void *arg)
{
	weft_thread_lock();
	await_letter();
	weft_thread_unlock();
	return arg != NULL;
}

/* A compiler gives a function that calls nothing no frame pointer, and perf skips its caller. */
FRAME void crunch(void)
{
	arrived += weft_task_id() != 0;
	while (!atomic_load_explicit(&stop, memory_order_relaxed))
		;
}

FRAME int hog(void *arg)
{
	crunch();
	return arg != NULL;
}

/* alloca() makes it keep its frame in the frame pointer, which /proc does not show. */
FRAME void read_rudely(void)
{
	struct pollfd *watched = __builtin_alloca(sizeof *watched * (size_t)++arrived);

	*watched = (struct pollfd){.fd = pipe_fds[0], .events = POLLIN};
	REQUIRE(poll(watched, 1, -1) == 1);
}

FRAME int blocker(void *arg)
{
	read_rudely();
	return arg != NULL;
}

FRAME int polite_blocker(void *arg)
{
	arrived++;
	weft_syscall_enter();
	REQUIRE(poll(&(struct pollfd){.fd = pipe_fds[0], .events = POLLIN}, 1, -1) == 1);
	weft_syscall_exit();
	return arg != NULL;
}

FRAME int pipe_reader(void *arg)
{
	int fds[2];
	char byte;

	REQUIRE(!pipe(fds) && dup2(fds[0], 77) == 77);
	arrived++;
	return weft_read(77, &byte, 1, weft_after(3600 * WEFT_SECOND)) > 0 && arg;
}

FRAME void start_cast(void)
{
	go("postman \"one\"\n\xff", receiver);
	go("locked", locked_receiver);
	go("reader", pipe_reader);
	go("rude", blocker);
	go("polite", polite_blocker);
	for (int i = 0; i < 3; i++)
		go("hog", hog);
	for (long i = 0; i < number; i++)
		REQUIRE(!weft_go(receiver, NULL));
	await_arrivals(8 + number);
}

static void dismiss_cast(void)
{
	stop = true;
	REQUIRE(write(pipe_fds[1], "", 1) == 1);
}

FRAME void scene_dump(void)
{
	start_cast();
	REQUIRE(!weft_dump(STDERR_FILENO, getenv("EVERY_TASK") ? WEFT_DUMP_EVERY_TASK : 0));
	dismiss_cast();
}

FRAME void scene_cast(void)
{
	start_cast();
	say_ready();
	weft_sleep(60 * WEFT_SECOND);
	dismiss_cast();
}

static void forbid_forks(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
		BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, CLONE_THREAD, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EAGAIN),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = {sizeof rules / sizeof *rules, rules};

	REQUIRE(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	REQUIRE(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program));
}

static ssize_t never_write(void *cookie, const char *bytes, size_t size)
{
	say_ready();
	for (;;)
		pause();
	return cookie && bytes && size;
}

/* malloc_stats() writes to stderr with the arena locked, and there is only one arena. */
FRAME void wedge_malloc(void)
{
	stderr = fopencookie(NULL, "w", (cookie_io_functions_t){.write = never_write});
	REQUIRE(stderr && !setvbuf(stderr, NULL, _IONBF, 0));
	malloc_stats();
	arrived++;
}

static void scene_malloc(void)
{
	go("bystander", receiver);
	await_arrivals(1);
	wedge_malloc();
}

static int hold_loader(struct dl_phdr_info *object, size_t size, void *arg)
{
	return (int)never_write(arg, object->dlpi_name, size);
}

static void scene_loader(void)
{
	go("bystander", receiver);
	await_arrivals(1);
	dl_iterate_phdr(hold_loader, NULL);
}

static void scene_stopped_world(void)
{
	go("hog", hog);
	await_arrivals(1);
	REQUIRE(!weft_world_stop());
	never_write(NULL, NULL, 0);
}

static int deaf_hog(void *arg)
{
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	crunch();
	return pthread_sigmask(SIG_SETMASK, &before, arg);
}

static void scene_deaf(void)
{
	go("deaf", deaf_hog);
	await_arrivals(1);
	REQUIRE(!weft_dump(STDERR_FILENO, 0));
	stop = true;
}

/* While it waits, its return address leads nowhere. */
FRAME int vandal(void *arg)
{
	void *volatile *record = __builtin_frame_address(0);
	void *caller = record[1];

	record[1] = (void *)16;
	await_letter();
	record[1] = caller;
	return arg != NULL;
}

static void scene_damaged(void)
{
	go("vandal", vandal);
	go("bystander", receiver);
	await_arrivals(2);
	REQUIRE(!weft_dump(STDERR_FILENO, 0));
}

FRAME void lock_both(weft_mutex *first, weft_mutex *second)
{
	static atomic_int holders;

	weft_mutex_lock(first);
	for (holders++; holders < 2;)
		weft_yield();
	weft_mutex_lock(second);
	arrived++;
}

FRAME int left_then_right(void *arg)
{
	lock_both(&left, &right);
	return arg != NULL;
}

FRAME int right_then_left(void *arg)
{
	lock_both(&right, &left);
	return arg != NULL;
}

/* The first task ends, and the stop then waits for two that a cancel cannot reach. */
static void scene_deadlock_at_stop(void)
{
	go("alice", left_then_right);
	go("bob", right_then_left);
}

/* An idle descriptor and a timer that was cleared are no reason for hope. */
static void scene_deadlock(void)
{
	char byte;

	REQUIRE(weft_read(pipe_fds[0], &byte, 1, weft_after(WEFT_MILLISECOND)) == -ETIMEDOUT);
	go("locked", locked_receiver);
	scene_deadlock_at_stop();
	REQUIRE(await_letter());
}

static int post_letter(void)
{
	return weft_chan_send(chan, &(int){1}, WEFT_FOREVER);
}

static void *post_from_thread(void *arg)
{
	nap(LONG_WAIT_NS);
	post_letter();
	return arg;
}

static void scene_thread(void)
{
	pthread_t thread;

	REQUIRE(!pthread_create(&thread, NULL, post_from_thread, NULL));
	REQUIRE(await_letter());
	pthread_join(thread, NULL);
}

static void *end_without_posting(void *arg)
{
	nap(LONG_WAIT_NS);
	return arg;
}

static void scene_jilted(void)
{
	pthread_t thread;

	REQUIRE(!pthread_create(&thread, NULL, end_without_posting, NULL));
	await_letter();
}

static int post_while_blocked(void *arg)
{
	return post_from_thread(arg) != NULL;
}

static void scene_blocked(void)
{
	go(NULL, post_while_blocked);
	REQUIRE(await_letter());
}

static void scene_timer(void)
{
	REQUIRE(!weft_sleep(LONG_WAIT_NS));
}

static const struct itimerspec long_wait = {
	.it_value = {LONG_WAIT_NS / WEFT_SECOND, LONG_WAIT_NS % WEFT_SECOND}};

static void scene_descriptor(void)
{
	int fd = timerfd_create(CLOCK_MONOTONIC, 0);
	uint64_t count;

	REQUIRE(!timerfd_settime(fd, 0, &long_wait, NULL));
	REQUIRE(weft_read(fd, &count, sizeof count, WEFT_FOREVER) == sizeof count);
}

static void scene_signal(void)
{
	weft_signals *signals = weft_signals_new((int[]){SIGQUIT}, 1);

	say_ready();
	REQUIRE(weft_signals_wait(signals, WEFT_FOREVER) == SIGQUIT);
	weft_signals_free(signals);
}

/* Opening a FIFO is a disk request that lasts until somebody opens its other end. */
static void scene_disk(void)
{
	REQUIRE(!mkfifo("fifo", 0600));
	say_ready();
	REQUIRE(weft_open("fifo", O_RDONLY, 0, WEFT_FOREVER) >= 0);
}

static void scene_forever(void)
{
	say_ready();
	await_letter();
}

static void scene_rude(void)
{
	go("spinner", hog);
	go("sleeper", blocker);
	go("polite", polite_blocker);
	await_arrivals(3);
	say_ready();
	weft_wait_fd(STDIN_FILENO, POLLIN, WEFT_FOREVER);
	dismiss_cast();
}

FRAME int pong(void *arg)
{
	while (await_letter())
		;
	return arg != NULL;
}

static void scene_trace(void)
{
	go("odd \"name\"\\\n\xff\xc3\xa9", receiver);
	REQUIRE(!post_letter());
	REQUIRE(!weft_go(pong, NULL));
	for (long i = 0; i < number; i++) {
		if (i < 10)
			weft_sleep(WEFT_MILLISECOND);
		REQUIRE(!post_letter());
	}
	go("rude", blocker);
	go("locked", locked_receiver);
	for (int i = 0; i <= weft_procs(); i++)
		go("hog", hog);
	weft_sleep(150 * WEFT_MILLISECOND);
	dismiss_cast();
	if (getenv("EXIT"))
		exit(0);
}

static void scene_flood(void)
{
	go("pong", pong);
	for (long i = 0; i < number; i++)
		REQUIRE(!post_letter());
	say_ready();
}

FRAME int profiled(void *arg)
{
	crunch();
	return arg == NULL;
}

static void scene_profile(void)
{
	go(NULL, profiled);
	weft_sleep(300 * WEFT_MILLISECOND);
	stop = true;
}

static void on_quit(int signal)
{
	_exit(signal + 40);
}

static int play(void *scene)
{
	(*(void (**)(void))scene)();
	return 0;
}

/* The caller of weft_start() wakes the task. */
static int play_in_background(void)
{
	REQUIRE(!weft_start(NULL));
	go(NULL, receiver);
	if (getenv("THREAD_EXIT"))
		pthread_exit(NULL);
	post_from_thread(NULL);
	return weft_stop();
}

int main(int argc, char **argv)
{
	static struct {
		const char *name;
		void (*play)(void);
	} scenes[] = {
		{"dump", scene_dump},
		{"cast", scene_cast},
		{"malloc", scene_malloc},
		{"loader", scene_loader},
		{"stopped-world", scene_stopped_world},
		{"deaf", scene_deaf},
		{"damaged", scene_damaged},
		{"deadlock", scene_deadlock},
		{"deadlock-at-stop", scene_deadlock_at_stop},
		{"thread", scene_thread},
		{"jilted", scene_jilted},
		{"blocked", scene_blocked},
		{"timer", scene_timer},
		{"descriptor", scene_descriptor},
		{"signal", scene_signal},
		{"disk", scene_disk},
		{"forever", scene_forever},
		{"rude", scene_rude},
		{"trace", scene_trace},
		{"flood", scene_flood},
		{"profile", scene_profile},
	};
	weft_config config = {.size = sizeof config,
			      .flags = getenv("NO_CHECK") ? WEFT_NO_DEADLOCK_CHECK : 0};

	REQUIRE(argc > 1 && !pipe(pipe_fds) && (chan = weft_chan_new(sizeof(int), 0)));
	number = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
	mallopt(M_ARENA_MAX, 1);
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	(void)signal(SIGQUIT, getenv("OWN_HANDLER") ? on_quit : SIG_DFL);
	if (getenv("NO_FORK"))
		forbid_forks();
	if (!strcmp(argv[1], "background"))
		return play_in_background();
	for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++)
		if (!strcmp(argv[1], scenes[i].name))
			return weft_run(&config, play, &scenes[i].play) ? 2 : 0;
	fail("a known scene");
}
