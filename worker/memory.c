/*
 * Decides how much memory a board may use: its own limit, if one is set, and its fair share of the
 * limit on all boards together.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "common/base/heap.h"
#include "common/base/settings.h"
#include "common/base/share.h"
#include "worker/memory.h"

static int64
own_limit(void)
{
	return ranking_memory_limit > 0 ? ranking_memory_limit * MEGABYTE : PG_INT64_MAX;
}

static int64
share_of_total(const Worker *worker)
{
	int64 total = settings_total_memory();
	int64 others[MAX_BOARDS];

	return total > 0 ? fair_share(total, others, slots_memory_of_others(worker->slot, others))
	                 : PG_INT64_MAX;
}

static void
report_exhausted(Worker *worker, bool at_own_limit)
{
	if (at_own_limit)
		trouble_report(
			worker, TROUBLE_MEMORY,
			"the board has stopped consuming at its memory limit of %d MB: raise ranking.memory_limit",
			ranking_memory_limit);
	else
		trouble_report(
			worker, TROUBLE_MEMORY,
			"the board has stopped consuming because it is among the largest, and all boards together have a memory limit of %lld MB: raise ranking.total_memory_limit if the machine has room",
			(long long) (settings_total_memory() / MEGABYTE));
}

int64
memory_used(void)
{
	return (int64) MemoryContextMemAllocated(TopMemoryContext, true) + heap_bytes();
}

Size
memory_for_buffer(const Worker *worker)
{
	return Max(worker->memory_allowed / 8, MEGABYTE);
}

bool
memory_is_short(const Worker *worker)
{
	return memory_used() > Min(own_limit(), share_of_total(worker));
}

void
memory_check(Worker *worker, MemoryBudget *budget)
{
	int64 used = memory_used();
	int64 share = share_of_total(worker);

	slot_set_memory(worker->slot, used);
	budget->allowed = worker->memory_allowed = Min(own_limit(), share);
	budget->exhausted = used > budget->allowed;
	if (!budget->exhausted)
	{
		budget->used_with_room = used;
		trouble_clear(worker, TROUBLE_MEMORY);
		return;
	}
	report_exhausted(worker, own_limit() <= share);

	/*
	 * A board that has stopped keeps its memory while smaller ones grow, so together they could go
	 * far past the total. Once it holds a third more than its share, a new worker takes its place
	 * and loads only what fits. The step that crossed the limit is not counted, or that worker
	 * might be replaced in its turn.
	 */
	if (budget->used_with_room / 4 * 3 > share)
		worker_restart(worker);
}
