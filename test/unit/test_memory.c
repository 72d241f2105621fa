/* What the memory limits rest on: the machine's size, fair shares and the count of the heap. */
#include "postgres.h"

#include <libgen.h>
#include <pthread.h>
#include <unistd.h>

#include "common/file_perm.h"

#include "common/base/heap.h"
#include "common/base/machine.h"
#include "common/base/share.h"
#include "test/unit/unit.h"

#define THREADS 4

/* What a function finds among these files: pairs of a path and its text, ending in NULL. */
static int64
measure_with(int64 (*measure)(const char *), const char *const *files)
{
	char root[] = "/tmp/ranking-unit.XXXXXX";

	assert_non_null(mkdtemp(root));
	for (; files[0] != NULL; files += 2)
	{
		char *path = psprintf("%s/%s", root, files[0]);

		assert_int_equal(pg_mkdir_p(dirname(pstrdup(path)), PG_DIR_MODE_OWNER), 0);

		FILE *file = fopen(path, "w");

		fprintf(file, "%s\n", files[1]);
		assert_int_equal(fclose(file), 0);
	}

	int64 amount = measure(root);

	assert_true(rmtree(root, true));
	return amount;
}

#define MEMORY_WITH(...) measure_with(machine_memory, (const char *[]){__VA_ARGS__, NULL})
#define CORES_WITH(...) measure_with(machine_cores, (const char *[]){__VA_ARGS__, NULL})

static void
without_a_limit_it_is_the_whole_machine(void **state)
{
	int64 machine = (int64) sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);

	assert_int_equal(MEMORY_WITH(NULL), machine);
	assert_int_equal(MEMORY_WITH("proc/self/cgroup", "nonsense\n1:\n"), machine);
	assert_int_equal(MEMORY_WITH("proc/self/cgroup", "0::/a", "sys/fs/cgroup/a/memory.max", "max"),
	                 machine);
	assert_int_equal(MEMORY_WITH("proc/self/cgroup", "4:memory:/",
	                             "sys/fs/cgroup/memory/memory.limit_in_bytes",
	                             "9223372036854771712"),
	                 machine);
}

static void
cgroup_v2_gives_the_lowest_limit_of_the_ancestors(void **state)
{
	assert_int_equal(
		MEMORY_WITH("proc/self/cgroup", "0::/a/b/c:d", "sys/fs/cgroup/a/b/c:d/memory.max", "max",
	                "sys/fs/cgroup/a/b/memory.max", "7000", "sys/fs/cgroup/a/memory.max", "5000",
	                "sys/fs/cgroup/other/memory.max", "1000"),
		5000);
	assert_int_equal(MEMORY_WITH("proc/self/cgroup", "0::/", "sys/fs/cgroup/memory.max", "3000"),
	                 3000);
}

static void
cgroup_v1_is_found_among_other_controllers_and_in_a_container(void **state)
{
	assert_int_equal(MEMORY_WITH("proc/self/cgroup", "5:cpu:/b\n4:blkio,memory:/a\n0::/",
	                             "sys/fs/cgroup/memory/a/memory.limit_in_bytes", "6000",
	                             "sys/fs/cgroup/memory/b/memory.limit_in_bytes", "1000"),
	                 6000);
	assert_int_equal(MEMORY_WITH("proc/self/cgroup", "4:memory:/docker/1f2e",
	                             "sys/fs/cgroup/memory/memory.limit_in_bytes", "4000"),
	                 4000);
}

static void
a_cpu_quota_lowers_the_cores(void **state)
{
	const char *v2 = "sys/fs/cgroup/a/cpu.max";
	const char *quota = "sys/fs/cgroup/cpu/a/cpu.cfs_quota_us";
	const char *period = "sys/fs/cgroup/cpu/a/cpu.cfs_period_us";
	const char *groups = "proc/self/cgroup";
	int64 all = CORES_WITH(NULL);

	assert_int_equal(CORES_WITH(groups, "0::/a/b", v2, "max 100000"), all);
	assert_int_equal(CORES_WITH(groups, "0::/a/b", v2, "20000 100000"), 1);
	assert_int_equal(CORES_WITH(groups, "0::/a/b", v2, "200000 200000"), 1);
	assert_int_equal(CORES_WITH(groups, "0::/a/b", v2, "110000 100000"), Min(all, 2));
	assert_int_equal(CORES_WITH(groups, "3:cpu,cpuacct:/a", quota, "-1", period, "1000"), all);
	assert_int_equal(CORES_WITH(groups, "3:cpu,cpuacct:/a", quota, "1000", period, "1000"), 1);
}

static int64
total_if_held_to(int64 share, const int64 *others, int count)
{
	int64 total = share;

	for (int i = 0; i < count; i++)
		total += Min(others[i], share);
	return total;
}

static void
a_fair_share_is_the_largest_that_fits(void **state)
{
	for (int trial = 0; trial < 20000; trial++)
	{
		int64 others[12];
		int count = (int) random_between(0, lengthof(others));
		int64 total = random_between(0, 3000);

		for (int i = 0; i < count; i++)
			others[i] = (int64) random_bits((int) random_between(0, 11));

		int64 share = fair_share(total, others, count);

		assert_true(total_if_held_to(share, others, count) <= total);
		assert_true(total_if_held_to(share + 1, others, count) > total);
	}
}

static void *
churn_heap(void *argument)
{
	for (Size bytes = 1; bytes < 2000; bytes++)
		heap_free(heap_resize(heap_alloc(bytes), 2 * bytes));
	return heap_alloc(1000);
}

static void
the_heap_counts_what_every_thread_holds(void **state)
{
	pthread_t threads[THREADS];
	void *kept[THREADS];

	for (int i = 0; i < THREADS; i++)
		assert_int_equal(pthread_create(&threads[i], NULL, churn_heap, NULL), 0);
	for (int i = 0; i < THREADS; i++)
		assert_int_equal(pthread_join(threads[i], &kept[i]), 0);
	assert_in_range(heap_bytes(), THREADS * 1000, THREADS * 1100);
	for (int i = 0; i < THREADS; i++)
		heap_free(kept[i]);
	assert_int_equal(heap_bytes(), 0);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(without_a_limit_it_is_the_whole_machine),
		cmocka_unit_test(cgroup_v2_gives_the_lowest_limit_of_the_ancestors),
		cmocka_unit_test(cgroup_v1_is_found_among_other_controllers_and_in_a_container),
		cmocka_unit_test(a_cpu_quota_lowers_the_cores),
		cmocka_unit_test(a_fair_share_is_the_largest_that_fits),
		cmocka_unit_test(the_heap_counts_what_every_thread_holds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
