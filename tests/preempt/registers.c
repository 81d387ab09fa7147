/* Every vector register survives preemption. */
#include <string.h>

#include "tests/sched/helpers.h"

#define LOW "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15"
#define ALL LOW ",16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31"
#define FOR_EACH(numbers, instruction) ".irp n," numbers "\n" instruction "\n.endr\n"

static _Atomic int release, holding;

/* Loads the registers from in, spins until the release, and stores them. Returns the bytes used. */
static size_t hold(const void *in, void *out);

#ifdef __x86_64__

#define HOLD(loads, stores)                                                                        \
	__asm__ volatile(loads "1: cmpl $0, (%2)\nje 1b\n" stores                                  \
			 :                                                                         \
			 : "r"(in), "r"(out), "r"(&release)                                        \
			 : "memory", "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", \
			   "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14",    \
			   "xmm15")

static size_t hold(const void *in, void *out)
{
	if (__builtin_cpu_supports("avx512f")) {
		HOLD(FOR_EACH(ALL, "vmovdqu64 \\n*64(%0), %%zmm\\n")
			     FOR_EACH("0,1,2,3,4,5,6,7", "kmovw 2048+\\n*2(%0), %%k\\n"),
		     FOR_EACH(ALL, "vmovdqu64 %%zmm\\n, \\n*64(%1)")
			     FOR_EACH("0,1,2,3,4,5,6,7", "kmovw %%k\\n, 2048+\\n*2(%1)"));
		return 2064;
	}
	if (__builtin_cpu_supports("avx")) {
		HOLD(FOR_EACH(LOW, "vmovdqu \\n*32(%0), %%ymm\\n"),
		     FOR_EACH(LOW, "vmovdqu %%ymm\\n, \\n*32(%1)"));
		return 512;
	}
	HOLD(FOR_EACH(LOW, "movdqu \\n*16(%0), %%xmm\\n"),
	     FOR_EACH(LOW, "movdqu %%xmm\\n, \\n*16(%1)"));
	return 256;
}

#else

static size_t hold(const void *in, void *out)
{
	__asm__ volatile(
		FOR_EACH(ALL, "ldr q\\n, [%0, #\\n*16]") "1: ldr w9, [%2]\ncbz w9, 1b\n" FOR_EACH(
			ALL, "str q\\n, [%1, #\\n*16]")
		:
		: "r"(in), "r"(out), "r"(&release)
		: "memory", "x9", "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v8", "v9", "v10",
		  "v11", "v12", "v13", "v14", "v15", "v16", "v17", "v18", "v19", "v20", "v21",
		  "v22", "v23", "v24", "v25", "v26", "v27", "v28", "v29", "v30", "v31");
	return 512;
}

#endif

static int hold_own_pattern(void *index)
{
	uint64_t random = test_seed() + (uint64_t)as_int(index), in[258], out[258] = {0};

	for (size_t i = 0; i < COUNT_OF(in); i++)
		in[i] = next_random(&random);
	holding++;

	size_t size = hold(in, out);

	CHECK(!memcmp(in, out, size));
	return 0;
}

TASK_TEST(registers, vectors_survive, .procs = 1, .slice_ns = MS)
{
	weft_group *group = start_many(3, hold_own_pattern);

	EVENTUALLY(holding == 3);
	weft_sleep(60 * MS);
	release = true;
	finish(group);
}
