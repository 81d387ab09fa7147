#include "info.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <weft.h>

/* The most that Linux can be built for. */
#define MAX_CPUS 8192
#define MAX_NODES 1024

#define ANY_NODE (-1)

struct machine {
	int node_count;
	int nodes[MAX_NODES];
	int cpu_count;
	weft_cpu cpus[MAX_CPUS];
};

/* Prints a node's usable CPUs as taskset takes them, such as 0-3,8. */
static void print_cpus(const struct machine *machine, int node)
{
	bool usable[MAX_CPUS + 1] = {0};
	const char *comma = "";

	for (int i = 0; i < machine->cpu_count; i++)
		usable[machine->cpus[i].id] = node == ANY_NODE || machine->cpus[i].node == node;
	for (int cpu = 0; cpu < MAX_CPUS; cpu++) {
		int first = cpu;

		if (!usable[cpu])
			continue;
		while (usable[cpu + 1])
			cpu++;
		printf("%s%d", comma, first);
		if (cpu > first)
			printf("-%d", cpu);
		comma = ",";
	}
	puts(*comma ? "" : "none");
}

static void print_summary(const struct machine *machine)
{
	const char *set = getenv("WEFT_PROCS"), *why = "one for each usable CPU";
	double quota = weft_cpu_quota();

	printf("CPUs     %d usable of %ld: ", machine->cpu_count, sysconf(_SC_NPROCESSORS_CONF));
	print_cpus(machine, ANY_NODE);
	if (quota > 0)
		printf("Quota    %g CPUs\n", quota);
	else
		puts("Quota    none");
	/* The runtime has accepted it, so it is a number, "auto" or blank. */
	if (set && strtol(set, NULL, 10))
		why = "set by WEFT_PROCS";
	else if (weft_procs() < machine->cpu_count)
		why = "the quota, rounded up";
	printf("Ps       %d (%s)\n", weft_procs(), why);
}

static void print_nodes(const struct machine *machine)
{
	puts("\nNode    Ps  Memory from  Usable CPUs");
	for (int i = 0; i < machine->node_count; i++) {
		int node = machine->nodes[i], memory = weft_node_memory(node);

		printf("%4d  %4d  ", node, weft_node_procs(node));
		if (memory >= 0)
			printf("node %-8d", memory);
		else
			printf("%-13s", "default");
		print_cpus(machine, node);
	}
}

static void print_distances(const struct machine *machine)
{
	printf("\nDistance");
	for (int to = 0; to < machine->node_count; to++)
		printf(" %4d", machine->nodes[to]);
	for (int from = 0; from < machine->node_count; from++) {
		printf("\n%8d", machine->nodes[from]);
		for (int to = 0; to < machine->node_count; to++)
			printf(" %4d",
			       weft_node_distance(machine->nodes[from], machine->nodes[to]));
	}
	putchar('\n');
}

static void print_procs(const struct machine *machine)
{
	puts("\n   P  Node   CPU  Core  Cache");
	for (int proc = 0; proc < weft_procs(); proc++) {
		const weft_cpu *cpu = &machine->cpus[proc % machine->cpu_count];

		printf("%4d  %4d  %4d  %4d  %5d\n", proc, cpu->node, cpu->id, cpu->core,
		       cpu->cache);
	}
}

int print_machine(void)
{
	static struct machine machine;

	machine.node_count = weft_node_list(machine.nodes, MAX_NODES);
	machine.cpu_count = weft_cpu_list(machine.cpus, MAX_CPUS);
	if (machine.node_count <= 0 || machine.cpu_count <= 0)
		return -ENOMEM;
	print_summary(&machine);
	print_nodes(&machine);
	if (machine.node_count > 1)
		print_distances(&machine);
	print_procs(&machine);
	return 0;
}
