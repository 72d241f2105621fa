/*
 * Compaction keeps the trees of stored totals in shape.
 *
 * A node that has grown large, or has many chunks, is merged into one chunk. If that is still
 * large, it is dealt among the node's children. Once a window has gone quiet, it is tidied until
 * only its leaves have a chunk, one each. It is then marked as settled and is not looked at again.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "common/storage/nodes.h"
#include "worker/upkeep/compaction.h"

#define NODE_BYTES (256 * 1024)
#define NODE_CHUNKS 64
#define STEP_BYTES (2 * 1024 * 1024)
#define BACKLOG_BYTES ((int64) 256 * 1024 * 1024)
#define SEARCH_MS 1000
#define QUIET_MS 10000
#define MAX_TASKS 512

struct Compactor
{
	Worker *worker;

	/* The last task is done first, so that deep nodes make room for what comes down to them. */
	UntidyNode tasks[MAX_TASKS];
	int task_count;

	bool all_settled;
	int64 appended_bytes; /* since a search last found nothing to do */
	int64 next_search_ms;

	/*
	 * The commit sequence is sampled every QUIET_MS, and quiet_sequence is the sample before the
	 * last. So a window whose revision is no higher has not changed for at least that long.
	 */
	int64 quiet_sequence;
	int64 sampled_sequence;
	int64 sampled_ms;
};

Compactor *
compactor_create(Worker *worker)
{
	Compactor *compactor = MemoryContextAllocZero(TopMemoryContext, sizeof(Compactor));

	compactor->worker = worker;
	return compactor;
}

void
compactor_note_append(Compactor *compactor, int64 bytes)
{
	compactor->appended_bytes += bytes;
	compactor->all_settled = false;
}

static void
deal_to_children(const UntidyNode *task, const ItemTable *totals)
{
	int32 first_child = task->node * TREE_FANOUT + 1;
	int depth = tree_depth(task->node);
	ByteBuffer chunks[TREE_FANOUT] = {0};

	for (uint32 i = 0; i < totals->count; i++)
	{
		ChunkEntry entry = totals_entry(totals, i);
		ByteBuffer *chunk =
			&chunks[tree_child(task->node, depth, item_hash(entry.item)) - first_child];

		chunk->context = CurrentMemoryContext;
		chunk_append(chunk, &entry);
	}
	for (int i = 0; i < TREE_FANOUT; i++)
		if (chunks[i].data != NULL)
			node_add_chunk(task->window_id, first_child + i, buffer_text(&chunks[i]));
}

static void
compact(const UntidyNode *task)
{
	ItemTable totals;

	totals_init(&totals);
	if (!node_take_chunks(task->window_id, task->node, STEP_BYTES, &totals))
		return;

	Text merged = totals_pack(&totals);

	if ((merged.length > NODE_BYTES / 2 || task->must_descend) &&
	    tree_depth(task->node) < TREE_MAX_DEPTH)
		deal_to_children(task, &totals);
	else
		node_add_chunk(task->window_id, task->node, merged);
}

/* If there is nothing to do, the quiet windows are settled. */
static void
search_for_tasks(Compactor *compactor, int64 sequence)
{
	int32 board_id = compactor->worker->board->id;
	int64 now = clock_ms();

	if (now - compactor->sampled_ms >= QUIET_MS)
	{
		compactor->quiet_sequence = compactor->sampled_sequence;
		compactor->sampled_sequence = sequence;
		compactor->sampled_ms = now;
	}

	NodeLimits limits = {NODE_BYTES, NODE_CHUNKS, compactor->quiet_sequence};

	compactor->task_count = nodes_find_untidy(board_id, limits, compactor->tasks, MAX_TASKS);
	if (compactor->task_count > 0)
		return;

	nodes_settle_windows(board_id, compactor->quiet_sequence);
	compactor->all_settled = compactor->quiet_sequence == sequence;
	compactor->appended_bytes = 0;
	compactor->next_search_ms = now + SEARCH_MS;
}

bool
compactor_step(Compactor *compactor, int64 sequence, bool backlog)
{
	if (compactor->all_settled || clock_ms() < compactor->next_search_ms ||
	    (backlog && compactor->appended_bytes < BACKLOG_BYTES))
		return false;

	transaction_begin(compactor->worker);
	if (compactor->task_count == 0)
		search_for_tasks(compactor, sequence);
	else
		compact(&compactor->tasks[--compactor->task_count]);
	transaction_commit_async(compactor->worker);
	return true;
}
