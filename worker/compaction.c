/*
 * Compaction.
 *
 * A node that has grown large, or has many chunks, is merged into one chunk. If that is still large
 * it is dealt among the node's children. A window that has gone quiet is then tidied to one chunk a
 * leaf, and marked as settled so that it is not looked at again.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "common/storage/tree.h"
#include "worker/commit.h"
#include "worker/compaction.h"
#include "worker/worker.h"

#define NODE_BYTES (256 * 1024)
#define NODE_CHUNKS 64
#define STEP_BYTES (2 * 1024 * 1024)
#define BACKLOG_BYTES ((int64) 256 * 1024 * 1024)
#define SURVEY_MS 1000
#define QUIET_MS 10000
#define MAX_TASKS 512

typedef struct Task
{
	int64 window_id;
	int32 node;
	bool must_descend;
} Task;

static Task tasks[MAX_TASKS];
static int task_count;
static bool all_settled;
static int64 appended_bytes; /* since a survey found nothing to do */
static int64 next_survey_ms;

/* Windows whose revision is at most quiet_sequence have not changed for QUIET_MS or more. */
static int64 quiet_sequence;
static int64 sampled_sequence;
static int64 sampled_ms;

void
compaction_note_append(int64 bytes)
{
	appended_bytes += bytes;
	all_settled = false;
}

static void
insert_chunk(const Task *task, int32 node, Text chunk)
{
	query_write("INSERT INTO ranking._chunk (window_id, node, entries) VALUES ($1, $2, $3)",
	            ARG_INT64(task->window_id), ARG_INT32(node), ARG_BYTES(chunk));
}

static void
deal_to_children(const Task *task, const ItemTable *totals)
{
	int32 first_child = task->node * TREE_FANOUT + 1;
	int depth = tree_depth(task->node);
	StringInfoData chunks[TREE_FANOUT] = {0};

	for (uint32 i = 0; i < totals->count; i++)
	{
		ChunkEntry entry = totals_entry(totals, i);
		StringInfo chunk =
			&chunks[tree_child(task->node, depth, item_hash(entry.item)) - first_child];

		if (chunk->data == NULL)
			chunk_begin(chunk);
		chunk_append(chunk, &entry);
	}
	for (int i = 0; i < TREE_FANOUT; i++)
		if (chunks[i].data != NULL)
			insert_chunk(task, first_child + i, (Text){chunks[i].data, chunks[i].len});
}

/* Takes the node's oldest chunks, up to the one that passes STEP_BYTES. */
static void
compact(const Task *task)
{
	Rows taken = query_write(
		"DELETE FROM ranking._chunk WHERE window_id = $1 AND node = $2 AND id <= ("
		"    SELECT max(id) FROM ("
		"        SELECT id, sum(octet_length(entries)) OVER (ORDER BY id) - octet_length(entries)"
		"          FROM ranking._chunk WHERE window_id = $1 AND node = $2"
		"    ) chunk (id, bytes_before) WHERE bytes_before < $3)"
		" RETURNING entries",
		ARG_INT64(task->window_id), ARG_INT32(task->node), ARG_INT32(STEP_BYTES));
	ItemTable totals;

	if (taken.count == 0)
		return;
	totals_init(&totals);
	for (int64 i = 0; i < taken.count; i++)
		totals_add_chunk(&totals, bytes_from_datum(rows_datum(taken, i, 0)));

	Text merged = totals_pack(&totals);

	if ((merged.length > NODE_BYTES / 2 || task->must_descend) &&
	    tree_depth(task->node) < TREE_MAX_DEPTH)
		deal_to_children(task, &totals);
	else
		insert_chunk(task, task->node, merged);
}

/* The deepest nodes are done first, to make room for what comes down. */
static void
find_tasks(void)
{
	Rows rows = query_read(
		"SELECT w.id, n.node, w.revision <= $2 AND n.is_parent"
		"  FROM ranking._window w, LATERAL ("
		"       SELECT node, count(*) AS chunks, sum(octet_length(entries)) AS bytes,"
		"              max(node) OVER () > node::bigint * $5 AND EXISTS ("
		"                  SELECT FROM ranking._chunk child WHERE child.window_id = w.id"
		"                     AND child.node BETWEEN c.node * $5 + 1 AND c.node * $5 + $5"
		"              ) AS is_parent"
		"         FROM ranking._chunk c WHERE c.window_id = w.id GROUP BY node) n"
		" WHERE w.board_id = $1 AND NOT w.settled"
		"   AND (n.bytes > $3 OR n.chunks >= $4 OR w.revision <= $2 AND (n.chunks > 1 OR n.is_parent))"
		" ORDER BY n.node LIMIT $6",
		ARG_INT32(MyWorker->board->id), ARG_INT64(quiet_sequence), ARG_INT32(NODE_BYTES),
		ARG_INT32(NODE_CHUNKS), ARG_INT32(TREE_FANOUT), ARG_INT32(MAX_TASKS));

	for (task_count = 0; task_count < rows.count; task_count++)
		tasks[task_count] = (Task){rows_int64(rows, task_count, 0), rows_int32(rows, task_count, 1),
		                           rows_bool(rows, task_count, 2)};
}

static void
survey(void)
{
	int64 now = clock_ms();

	if (now - sampled_ms >= QUIET_MS)
	{
		quiet_sequence = sampled_sequence;
		sampled_sequence = commit_sequence();
		sampled_ms = now;
	}

	find_tasks();
	if (task_count > 0)
		return;

	query_write("UPDATE ranking._window SET settled = true"
	            " WHERE board_id = $1 AND NOT settled AND revision <= $2",
	            ARG_INT32(MyWorker->board->id), ARG_INT64(quiet_sequence));
	all_settled = quiet_sequence == commit_sequence();
	appended_bytes = 0;
	next_survey_ms = now + SURVEY_MS;
}

bool
compaction_step(bool backlog)
{
	if (all_settled || clock_ms() < next_survey_ms || (backlog && appended_bytes < BACKLOG_BYTES))
		return false;

	transaction_begin(MyWorker);
	if (task_count == 0)
		survey();
	else
		compact(&tasks[--task_count]);
	transaction_commit_async(MyWorker);
	return true;
}
