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
empty_children(ByteBuffer children[TREE_FANOUT])
{
	for (int i = 0; i < TREE_FANOUT; i++)
	{
		children[i].context = CurrentMemoryContext;
		children[i].length = 0;
	}
}

static void
deal_chunk(int32 node, Text chunk, ByteBuffer children[TREE_FANOUT])
{
	int32 first_child = node * TREE_FANOUT + 1;
	int depth = tree_depth(node);
	ChunkReader reader = chunk_open(chunk);
	ChunkEntry entry;

	empty_children(children);
	while (chunk_next(&reader, &entry))
		chunk_append(&children[tree_child(node, depth, item_hash(entry.item)) - first_child],
		             &entry);
}

static void
deal_breakdown(int32 node, Text breakdown, ByteBuffer children[TREE_FANOUT])
{
	BreakdownReader reader = breakdown_open(breakdown);
	ByteBuffer chunks[TREE_FANOUT] = {0};
	BreakdownPart part;

	empty_children(children);
	while (breakdown_next(&reader, &part))
	{
		deal_chunk(node, part.chunk, chunks);
		for (int i = 0; i < TREE_FANOUT; i++)
			breakdown_append(&children[i],
			                 (BreakdownPart){part.combination, buffer_text(&chunks[i])});
	}
}

static void
deal_to_children(const UntidyNode *task, Text merged)
{
	ByteBuffer children[TREE_FANOUT] = {0};

	if (tree_holds_breakdowns(task->tree_id))
		deal_breakdown(task->node, merged, children);
	else
		deal_chunk(task->node, merged, children);
	for (int i = 0; i < TREE_FANOUT; i++)
		if (children[i].length > 0)
			node_add_chunk(task->tree_id, task->node * TREE_FANOUT + 1 + i,
			               buffer_text(&children[i]));
}

static Text
sum_chunks(const Text *chunks, int count)
{
	ItemTable totals;

	totals_init(&totals);
	for (int i = 0; i < count; i++)
		totals_add_chunk(&totals, chunks[i]);
	return totals_pack(&totals);
}

/*
 * One item with very many combinations can outgrow a step, and dealing can't divide it. So a node
 * that can have no children is merged whole.
 */
static void
compact(const UntidyNode *task)
{
	bool can_descend = tree_depth(task->node) < TREE_MAX_DEPTH;
	int count;
	Text *taken = node_take_chunks(task->tree_id, task->node,
	                               can_descend ? STEP_BYTES : PG_INT32_MAX, &count);
	Text merged = tree_holds_breakdowns(task->tree_id) ? breakdown_sum(taken, count)
	                                                   : sum_chunks(taken, count);

	/* The first byte is the version. */
	if (merged.length <= 1)
		return;
	if (can_descend && (merged.length > NODE_BYTES / 2 || task->must_descend))
		deal_to_children(task, merged);
	else
		node_add_chunk(task->tree_id, task->node, merged);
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
