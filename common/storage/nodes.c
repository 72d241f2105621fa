/* What compaction reads and writes in the trees of stored totals. */
#include "postgres.h"

#include "common/storage/nodes.h"
#include "common/storage/query.h"

static int32
first_deepest_node(void)
{
	int32 node = TREE_ROOT;

	for (int depth = 0; depth < TREE_MAX_DEPTH; depth++)
		node = tree_child(node, depth, 0);
	return node;
}

int
nodes_find_untidy(int32 board_id, NodeLimits limits, UntidyNode *nodes, int capacity)
{
	Rows rows = query_active(
		"SELECT tree.id, n.node, w.revision <= $2 AND n.is_parent"
		"  FROM ranking._window w, LATERAL (VALUES (w.id), (-w.id)) tree (id), LATERAL ("
		"       SELECT node, count(*) AS chunks, sum(octet_length(entries)) AS bytes,"
		"              max(node) OVER () > node::bigint * $5 AND EXISTS ("
		"                  SELECT FROM ranking._chunk child WHERE child.window_id = tree.id"
		"                     AND child.node BETWEEN c.node * $5 + 1 AND c.node * $5 + $5"
		"              ) AS is_parent"
		"         FROM ranking._chunk c WHERE c.window_id = tree.id GROUP BY node) n"
		" WHERE w.board_id = $1 AND NOT w.settled"
		"   AND (n.bytes > $3 AND n.node < $7 OR n.chunks >= $4"
		"        OR w.revision <= $2 AND (n.chunks > 1 OR n.is_parent))"
		" ORDER BY n.node LIMIT $6",
		ARG_INT32(board_id), ARG_INT64(limits.quiet_sequence), ARG_INT32(limits.bytes),
		ARG_INT32(limits.chunks), ARG_INT32(TREE_FANOUT), ARG_INT32(capacity),
		ARG_INT32(first_deepest_node()));

	for (int64 i = 0; i < rows.count; i++)
		nodes[i] =
			(UntidyNode){rows_int64(rows, i, 0), rows_int32(rows, i, 1), rows_bool(rows, i, 2)};
	return (int) rows.count;
}

Text *
node_take_chunks(int64 tree_id, int32 node, int32 max_bytes, int *count)
{
	Rows taken = query_fresh(
		"DELETE FROM ranking._chunk WHERE window_id = $1 AND node = $2 AND id <= ("
		"    SELECT max(id) FROM ("
		"        SELECT id, sum(octet_length(entries)) OVER (ORDER BY id) - octet_length(entries)"
		"          FROM ranking._chunk WHERE window_id = $1 AND node = $2"
		"    ) chunk (id, bytes_before) WHERE bytes_before < $3)"
		" RETURNING entries",
		ARG_INT64(tree_id), ARG_INT32(node), ARG_INT32(max_bytes));
	Text *chunks = palloc(taken.count * sizeof(Text));

	for (int64 i = 0; i < taken.count; i++)
		chunks[i] = bytes_from_datum(rows_datum(taken, i, 0));
	*count = (int) taken.count;
	return chunks;
}

void
node_add_chunk(int64 tree_id, int32 node, Text chunk)
{
	query_fresh("INSERT INTO ranking._chunk (window_id, node, entries) VALUES ($1, $2, $3)",
	            ARG_INT64(tree_id), ARG_INT32(node), ARG_BYTES(chunk));
}

void
nodes_settle_windows(int32 board_id, int64 quiet_sequence)
{
	query_fresh("UPDATE ranking._window SET settled = true"
	            " WHERE board_id = $1 AND NOT settled AND revision <= $2",
	            ARG_INT32(board_id), ARG_INT64(quiet_sequence));
}
