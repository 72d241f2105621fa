/*
 * The trigger on a source table. It runs in the writers' transactions, so it does the least it can,
 * and nothing that could fail them or make them wait: it runs no SQL, looks at no column outside
 * the primary key, and takes only locks that are free.
 *
 * Keys are gathered in memory, and written as one entry of the log when they would fill a row, or
 * just before their transaction or subtransaction commits.
 */
#include "postgres.h"

#include "access/xact.h"
#include "commands/trigger.h"
#include "utils/builtins.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "common/base/clock.h"
#include "common/storage/query.h"
#include "common/storage/row_key.h"
#include "common/storage/shared.h"
#include "common/storage/table_sources.h"
#include "common/storage/table_spool.h"
#include "extension/changes.h"

/* An entry of this size is stored in its row as it is, without compression. */
#define ENTRY_BYTES 1700

/* A transaction that writes to more tables than this at once makes smaller entries. */
#define MAX_OPEN_ENTRIES 64

/* What the backend knows of one trigger, until its table or any board changes. */
typedef struct KnownTrigger
{
	Oid oid;
	Oid table;
	bool is_current;
	bool is_wanted; /* its source exists, and is of this table */
	int32 board_id;
	int32 source_id;
	PrimaryKey key;
} KnownTrigger;

typedef struct OpenEntry
{
	SubTransactionId owner;
	TableChange change;
	StringInfoData keys;
} OpenEntry;

static HTAB *known_triggers;
static Oid board_table;
static List *open_entries; /* those of inner subtransactions come last */

static void
write_entry(OpenEntry *entry)
{
	if (entry->keys.len == 0)
		return;
	entry->change.keys = (Text){entry->keys.data, entry->keys.len};
	PushActiveSnapshot(GetTransactionSnapshot());

	/* The log is missing if this transaction has dropped the extension. */
	if (!table_change_try_append(&entry->change) && OidIsValid(extension_table("_table_change")))
		table_spool_append(&entry->change);
	PopActiveSnapshot();
	resetStringInfo(&entry->keys);
}

static void
close_entries(SubTransactionId owner, bool writes)
{
	while (open_entries != NIL && ((OpenEntry *) llast(open_entries))->owner == owner)
	{
		OpenEntry *entry = llast(open_entries);

		if (writes)
			write_entry(entry);
		open_entries = list_delete_last(open_entries);
		pfree(entry->keys.data);
		pfree(entry);
	}
}

static void
end_transaction(XactEvent event, void *argument)
{
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
		close_entries(TopSubTransactionId, true);
	else
		open_entries = NIL;
}

static void
end_subtransaction(SubXactEvent event, SubTransactionId own, SubTransactionId parent,
                   void *argument)
{
	if (event == SUBXACT_EVENT_PRE_COMMIT_SUB || event == SUBXACT_EVENT_ABORT_SUB)
		close_entries(own, event == SUBXACT_EVENT_PRE_COMMIT_SUB);
}

static void
forget_triggers(Datum argument, Oid relation)
{
	HASH_SEQ_STATUS walk;
	KnownTrigger *known;

	hash_seq_init(&walk, known_triggers);
	while ((known = hash_seq_search(&walk)) != NULL)
		if (!OidIsValid(relation) || relation == board_table || relation == known->table)
			known->is_current = false;
}

static void
start_up(void)
{
	HASHCTL control = {.keysize = sizeof(Oid), .entrysize = sizeof(KnownTrigger)};

	known_triggers = hash_create("ranking triggers", 8, &control, HASH_ELEM | HASH_BLOBS);
	CacheRegisterRelcacheCallback(forget_triggers, 0);
	RegisterXactCallback(end_transaction, NULL);
	RegisterSubXactCallback(end_subtransaction, NULL);
}

static const KnownTrigger *
look_up_trigger(const Trigger *trigger, Relation table)
{
	bool found;
	KnownTrigger *known = hash_search(known_triggers, &trigger->tgoid, HASH_ENTER, &found);

	if (found && known->is_current && known->table == RelationGetRelid(table))
		return known;

	/* If this is interrupted, the trigger must not be left looking current. */
	*known = (KnownTrigger){.oid = trigger->tgoid, .table = RelationGetRelid(table)};
	board_table = extension_table("_board");
	known->board_id = pg_strtoint32(trigger->tgargs[0]);
	known->source_id = pg_strtoint32(trigger->tgargs[1]);
	known->key = primary_key_of(table);

	TableFollowing following = table_source_follows(known->source_id, known->board_id, table);

	known->is_wanted = following != TABLE_NOT_FOLLOWED && known->key.count > 0;
	known->is_current = following != TABLE_PERHAPS_FOLLOWED;
	return known;
}

static OpenEntry *
entry_for(const KnownTrigger *known)
{
	SubTransactionId owner = GetCurrentSubTransactionId();

	for (int i = list_length(open_entries) - 1; i >= 0; i--)
	{
		OpenEntry *entry = list_nth(open_entries, i);

		if (entry->owner == owner && entry->change.leaf == known->table &&
		    entry->change.source_id == known->source_id)
			return entry;
	}
	if (list_length(open_entries) >= MAX_OPEN_ENTRIES)
		close_entries(owner, true);

	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	OpenEntry *entry = palloc(sizeof(OpenEntry));

	entry->owner = owner;
	entry->change = (TableChange){.board_id = known->board_id,
	                              .source_id = known->source_id,
	                              .leaf = known->table,
	                              .changed_at = clock_transaction_start()};
	initStringInfo(&entry->keys);
	open_entries = lappend(open_entries, entry);
	MemoryContextSwitchTo(caller);
	if (shared_is_installed())
		changes_note(known->board_id);
	return entry;
}

/* Returns where the key begins. */
static int
add_key(StringInfo keys, const KnownTrigger *known, HeapTuple row, Relation table)
{
	int start = keys->len;

	row_key_append(keys, &known->key, row, RelationGetDescr(table));
	appendStringInfoChar(keys, '\n');
	return start;
}

static void
log_row(const KnownTrigger *known, const TriggerData *call)
{
	OpenEntry *entry = entry_for(known);
	StringInfo keys = &entry->keys;
	int first = add_key(keys, known, call->tg_trigtuple, call->tg_relation);

	if (TRIGGER_FIRED_BY_UPDATE(call->tg_event))
	{
		int second = add_key(keys, known, call->tg_newtuple, call->tg_relation);

		if (text_equal((Text){keys->data + first, second - first},
		               (Text){keys->data + second, keys->len - second}))
			keys->len = second;
	}
	if (keys->len >= ENTRY_BYTES)
		write_entry(entry);
}

/* Anyone may put this function on a table of their own, where it finds that it is not wanted. */
PG_FUNCTION_INFO_V1(ranking_log_row);
Datum
ranking_log_row(PG_FUNCTION_ARGS)
{
	const TriggerData *call = (TriggerData *) fcinfo->context;

	if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_AFTER(call->tg_event) ||
	    !TRIGGER_FIRED_FOR_ROW(call->tg_event) || call->tg_trigger->tgnargs != 2)
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
		        errmsg("this function is only for the triggers that add_table_source makes"));
	if (known_triggers == NULL)
		start_up();

	const KnownTrigger *known = look_up_trigger(call->tg_trigger, call->tg_relation);

	if (known->is_wanted)
		log_row(known, call);
	return PointerGetDatum(NULL);
}
