/*
 * The log names the rows that have changed, and the feed reads each as it is now. So it does not
 * matter in which order writers commit, or how often a row is read.
 *
 * Rows also change unlogged: by TRUNCATE, by a rewrite, or as a partition comes or goes. Each such
 * change gives the leaf a new reading, as does a new mapping. The feed scans a leaf whose reading
 * is new, which marks every row that is still there. It then sweeps away the rows that have the
 * mark of a reading that has ended. A backfill is simply the first scan.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "common/storage/attempt.h"
#include "common/storage/log_floor.h"
#include "common/storage/table_reader.h"
#include "worker/memory.h"
#include "worker/tables/seen_keys.h"
#include "worker/tables/table_feed.h"
#include "worker/transform/transformer.h"

#define RETRY_MS 100

/* A table that is locked for less than this is not worth a warning. */
#define PATIENCE_MS 5000

/* The transformed rows of live changes wait this long for others, since every commit costs WAL. */
#define LIVE_MS 20

#define MESSAGES_AT_ONCE 256

/* The table is locked while a batch is read, and later changes wait while one is transformed. */
#define BATCH_ROWS 8192
#define TRANSFORMED_BATCH_ROWS 1024

/* Rows that have been read and not yet counted, with what to store when they are. */
typedef struct RowBatch
{
	TableRows rows;
	TransformJob *job;      /* NULL if the source has no transform, or there are no rows */
	ChangeId *finished_ids; /* the entries of the log that it has all the rows of */
	int finished_count;
	int64 rejections;
	ChangeId partial_id; /* an entry that it has read as far as partial_byte, if that is not 0 */
	int partial_byte;
	bool has_more;      /* entries are left that it could see */
	TableLeaf *scanned; /* the leaf that it has scanned as far as next_position, or NULL */
	int64 next_position;
} RowBatch;

struct TableFeed
{
	const Worker *worker;
	const StoredSource *source;
	Transformer *transformer; /* NULL if it has none */
	Decoder *decoder;         /* tells which columns to read; NULL if a transform may need any */

	MemoryContext shape_context;
	TableShape shape;
	bool shape_is_old;
	bool scans_are_stored; /* and so the leaves have their positions */
	bool must_sweep;
	int64 sweep_cursor;
	SeenKeys *seen; /* NULL unless this worker began the source's first scan, and it goes on */

	LogFloor floor;
	int64 marked_id;
	int64 oldest_id;
	bool has_more;
	ChangeId partial_id;
	int partial_byte;

	MemoryContext batch_context;
	RowBatch *batch; /* waits here for its transform. The shape stays as it is meanwhile. */

	char failure[TROUBLE_BYTES];
	int64 failing_since_ms; /* 0 if the last read succeeded */
	int64 next_read_ms;
};

/* What read_rows is given. */
typedef struct ReadRequest
{
	TableFeed *feed;
	List *changes;
	RowBatch *batch;
} ReadRequest;

static MemoryContext
shape_context_create(MemoryContext parent)
{
	return AllocSetContextCreate(parent, "ranking table", ALLOCSET_SMALL_SIZES);
}

TableFeed *
table_feed_create(Worker *worker, const StoredSource *source)
{
	TableFeed *feed = palloc(sizeof(TableFeed));

	*feed = (TableFeed){.worker = worker,
	                    .source = source,
	                    .transformer = transformers_find(worker->transformers, source->id),
	                    .shape_context = shape_context_create(CurrentMemoryContext),
	                    .shape = {.leaf_count = -1},
	                    .shape_is_old = true,
	                    .floor = log_floor("_table_change", table_changes_last_id),
	                    .oldest_id = NO_ROW,
	                    .batch_context = AllocSetContextCreate(CurrentMemoryContext, "ranking rows",
	                                                           ALLOCSET_DEFAULT_SIZES)};
	if (source->transform == NULL)
		feed->decoder = decoder_create(worker->board, source->mapping);
	return feed;
}

static void
reload_shape(TableFeed *feed)
{
	MemoryContext context = shape_context_create(GetMemoryChunkContext(feed));
	MemoryContext caller = MemoryContextSwitchTo(context);
	TableShape shape = table_shape_load(feed->source->id, feed->decoder);

	MemoryContextSwitchTo(caller);
	feed->shape_is_old = false;
	if (table_shapes_equal(&shape, &feed->shape))
	{
		MemoryContextDelete(context);
		return;
	}
	MemoryContextDelete(feed->shape_context);
	feed->shape_context = context;
	feed->shape = shape;
	feed->scans_are_stored = false;
}

static void
find_oldest(TableFeed *feed)
{
	feed->oldest_id = log_find_oldest(&feed->floor, table_changes_oldest_id, feed->source->id);
}

void
table_feed_mark(TableFeed *feed)
{
	if (feed->batch != NULL)
		feed->shape_is_old = true;
	else
		reload_shape(feed);
	find_oldest(feed);

	/* Entries that were restored from another server may lie beyond this one's WAL. */
	feed->marked_id = feed->oldest_id != NO_ROW ? Max(table_changes_last_id(), feed->oldest_id) : 0;
}

static TableLeaf *
leaf_to_scan(const TableFeed *feed)
{
	for (int i = 0; i < feed->shape.leaf_count; i++)
		if (feed->shape.leaves[i].position != SCANNED)
			return &feed->shape.leaves[i];
	return NULL;
}

static void
read_changes(TableReader *reader, const ReadRequest *request)
{
	const TableFeed *feed = request->feed;
	RowBatch *batch = request->batch;
	ListCell *cell;

	batch->finished_ids = palloc(list_length(request->changes) * sizeof(ChangeId));
	foreach (cell, request->changes)
	{
		const TableChange *change = lfirst(cell);
		int from = change->place.id == feed->partial_id.id &&
		                   change->place.writer == feed->partial_id.writer
		               ? feed->partial_byte
		               : 0;
		int reached = table_reader_look_up(reader, change, from);

		if (reached < change->keys.length)
		{
			batch->partial_id = change->place;
			batch->partial_byte = reached;
			batch->has_more = true;
			return;
		}
		batch->finished_ids[batch->finished_count++] = change->place;
		batch->rejections += change->rejections;
	}
}

/* The log comes first, since only it knows the time of a new row that has none of its own. */
static void
read_rows(void *argument)
{
	const ReadRequest *request = argument;
	RowBatch *batch = request->batch;
	TableReader *reader =
		table_reader_open(request->feed->source->id, &request->feed->shape, &batch->rows);

	read_changes(reader, request);
	if (!batch->has_more && (batch->scanned = leaf_to_scan(request->feed)) != NULL)
		batch->next_position = table_reader_scan(reader, batch->scanned);
	table_reader_close(reader);
}

static bool
names_unknown_leaf(const TableFeed *feed, const List *changes)
{
	ListCell *cell;

	foreach (cell, changes)
		if (table_shape_leaf(&feed->shape, ((TableChange *) lfirst(cell))->leaf) == NULL)
			return true;
	return false;
}

/* Returns false if the source is stopped. */
static bool
prepare_shape(TableFeed *feed, const List *changes)
{
	if (feed->shape_is_old || names_unknown_leaf(feed, changes))
		reload_shape(feed);
	if (feed->shape.problem == NULL && !feed->scans_are_stored)
	{
		if (feed->seen == NULL && !table_has_scans(feed->source->id))
			feed->seen = seen_keys_create();
		feed->must_sweep = table_scans_begin(feed->source->id, &feed->shape);
		feed->sweep_cursor = 0;

		/* Only a backfill complains of rows with no time. Any later scan also meets new ones. */
		if (feed->must_sweep && feed->shape.untimed == UNTIMED_IS_REJECTED)
			feed->shape.untimed = UNTIMED_COUNTS_IF_KNOWN;
		feed->scans_are_stored = true;
	}
	return feed->shape.problem == NULL;
}

static void
note_failure(TableFeed *feed, const char *error)
{
	snprintf(feed->failure, sizeof(feed->failure), "table %s cannot be read: %s", feed->shape.name,
	         error);
	if (feed->failing_since_ms == 0)
		feed->failing_since_ms = clock_ms();
	feed->next_read_ms = clock_ms() + RETRY_MS;
	feed->shape_is_old = true;
}

/* The log, the shape and the rows are all read under the active snapshot. */
static RowBatch *
read_batch(TableFeed *feed)
{
	bool has_more = false;
	List *changes = table_changes_oldest(feed->source->id, feed->floor.id, &has_more);

	if (!prepare_shape(feed, changes) || (changes == NIL && leaf_to_scan(feed) == NULL))
	{
		feed->failing_since_ms = 0;
		feed->has_more = false;
		return NULL;
	}
	MemoryContextReset(feed->batch_context);

	MemoryContext caller = MemoryContextSwitchTo(feed->batch_context);
	RowBatch *batch = palloc0(sizeof(RowBatch));

	batch->has_more = has_more;
	batch->rows.most = feed->transformer != NULL ? TRANSFORMED_BATCH_ROWS : BATCH_ROWS;

	const char *error = attempt(read_rows, &(ReadRequest){feed, changes, batch});

	MemoryContextSwitchTo(caller);
	if (error != NULL)
	{
		note_failure(feed, error);
		return NULL;
	}
	feed->failing_since_ms = 0;
	return batch;
}

static void
begin_batch(TableFeed *feed)
{
	if ((feed->failing_since_ms != 0 && clock_ms() < feed->next_read_ms) ||
	    (feed->shape.problem != NULL && !feed->shape_is_old))
		return;
	CommandCounterIncrement();
	PushActiveSnapshot(GetTransactionSnapshot());
	feed->batch = read_batch(feed);
	PopActiveSnapshot();
	if (feed->batch == NULL || feed->transformer == NULL || feed->batch->rows.count == 0)
		return;
	feed->batch->job = transform_job_create(feed->batch->rows.messages, feed->batch->rows.count);
	transformer_submit(feed->transformer, feed->batch->job);
	feed->next_read_ms = clock_ms() + LIVE_MS;
}

static bool
can_be_counted(const RowBatch *batch)
{
	return batch->job == NULL || transform_job_done(batch->job) == batch->rows.count;
}

/* A transform is given every column, so a rejected row is kept with only its key. */
static void
count_transformed(const RowBatch *batch, int first, int count, Counter *counter)
{
	const TableRows *rows = &batch->rows;
	Message kept[MESSAGES_AT_ONCE];
	TimestampTz latest[MESSAGES_AT_ONCE];

	for (int i = 0; i < count; i++)
		kept[i] = (Message){.payload = rows->messages[first + i].key,
		                    .key = rows->messages[first + i].key};
	counter_count_rewritten(counter, kept,
	                        transform_job_results(batch->job, rows->messages + first, first, count),
	                        rows->origins + first, count, latest);
}

static void
count_rows(const RowBatch *batch, Counter *counter)
{
	const TableRows *rows = &batch->rows;
	TimestampTz latest[MESSAGES_AT_ONCE];

	for (int done = 0; done < rows->count; done += MESSAGES_AT_ONCE)
	{
		int count = Min(rows->count - done, MESSAGES_AT_ONCE);

		CHECK_FOR_INTERRUPTS();
		if (batch->job != NULL)
			count_transformed(batch, done, count, counter);
		else
			counter_count(counter, rows->messages + done, rows->origins + done, count, latest);
	}
}

static void
finish_batch(TableFeed *feed)
{
	const RowBatch *batch = feed->batch;

	if (batch->job != NULL)
		transform_job_release(batch->job);
	if (batch->finished_count > 0)
		table_changes_delete(feed->source->id, batch->finished_ids, batch->finished_count);
	if (batch->scanned != NULL)
	{
		batch->scanned->position = batch->next_position;
		table_scan_save(feed->source->id, batch->scanned);
	}
	if (feed->seen != NULL && leaf_to_scan(feed) == NULL)
	{
		seen_keys_free(feed->seen);
		feed->seen = NULL;
	}
	feed->partial_id = batch->partial_id;
	feed->partial_byte = batch->partial_byte;
	feed->has_more = batch->has_more;
	feed->batch = NULL;
	MemoryContextReset(feed->batch_context);
}

bool
table_feed_count(TableFeed *feed, Counter *counter, Counts *counts)
{
	if (feed->batch == NULL)
		begin_batch(feed);

	bool counts_some = feed->batch != NULL && can_be_counted(feed->batch);

	if (counts_some)
	{
		if (feed->seen != NULL)
			seen_keys_add(feed->seen, &feed->batch->rows, memory_for_buffer(feed->worker));
		count_rows(feed->batch, counter);
		counts_add_retry(counts, (SourceRetry){feed->source->id, feed->batch->rejections});
		finish_batch(feed);
	}
	find_oldest(feed);

	/* Changes may have come while the transform ran, and nothing would tell of them again. */
	if (counts_some && feed->transformer != NULL && feed->oldest_id != NO_ROW)
		begin_batch(feed);
	return counts_some && (feed->has_more || leaf_to_scan(feed) != NULL);
}

void
table_feed_sweep(TableFeed *feed, Orders *orders)
{
	if (!feed->must_sweep || feed->shape.problem != NULL || !feed->scans_are_stored ||
	    leaf_to_scan(feed) != NULL)
		return;

	uint32 *live = palloc(feed->shape.leaf_count * sizeof(uint32));

	for (int i = 0; i < feed->shape.leaf_count; i++)
		live[i] = feed->shape.leaves[i].reading;
	feed->must_sweep = orders_sweep_source(orders, feed->source->id, live, feed->shape.leaf_count,
	                                       &feed->sweep_cursor);
	if (!feed->must_sweep)
		table_scans_forget_ended(feed->source->id, &feed->shape);
}

/* What keeps it from going on for now, or NULL. */
static const char *
hindrance(const TableFeed *feed)
{
	if (feed->batch != NULL)
		return transformer_trouble(feed->transformer);
	return feed->failing_since_ms != 0 ? feed->failure : NULL;
}

static bool
is_behind(const TableFeed *feed)
{
	return feed->shape_is_old ||
	       (feed->shape.problem == NULL &&
	        (!feed->scans_are_stored || feed->has_more || feed->must_sweep ||
	         feed->oldest_id <= feed->marked_id || leaf_to_scan(feed) != NULL));
}

bool
table_feed_is_ready(const TableFeed *feed)
{
	if (feed->batch != NULL)
		return can_be_counted(feed->batch) && (is_behind(feed) || clock_ms() >= feed->next_read_ms);
	return is_behind(feed) && clock_ms() >= feed->next_read_ms;
}

bool
table_feed_is_scanning(const TableFeed *feed)
{
	return feed->scans_are_stored && hindrance(feed) == NULL && leaf_to_scan(feed) != NULL;
}

const char *
table_feed_obstacle(const TableFeed *feed)
{
	if (!is_behind(feed))
		return NULL;
	return hindrance(feed) != NULL ? hindrance(feed) : "rows of a table are left to be read";
}

static const char *
why_stopped(const TableFeed *feed)
{
	return feed->shape.problem != NULL
	           ? psprintf("table %s %s", feed->shape.name, feed->shape.problem)
	           : NULL;
}

const char *
table_feed_failure(const TableFeed *feed)
{
	if (feed->batch != NULL && transformer_is_unusable(feed->transformer))
		return transformer_trouble(feed->transformer);
	return feed->oldest_id != NO_ROW ? why_stopped(feed) : NULL;
}

/* A transformer reports its own trouble. */
const char *
table_feed_trouble(const TableFeed *feed)
{
	if (feed->failing_since_ms != 0 && clock_ms() - feed->failing_since_ms >= PATIENCE_MS)
		return feed->failure;
	return why_stopped(feed);
}
