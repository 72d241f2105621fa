/* Inserts rows through the executor's single-row interface, as logical replication does. */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "executor/executor.h"
#include "rewrite/rewriteHandler.h"
#include "utils/builtins.h"
#include "utils/rel.h"

#include "common/storage/insert.h"

/* Where one of the table's columns gets its value from. With neither source, it is null. */
typedef struct ColumnSource
{
	bool is_given;
	int position; /* among the given values */
	ExprState *default_value;
} ColumnSource;

/* All of this is allocated in the executor's memory, and is freed with it. */
struct Inserter
{
	EState *executor;
	ResultRelInfo *target;
	TupleTableSlot *row;
	ColumnSource sources[FLEXIBLE_ARRAY_MEMBER];
};

static int
find_column(Relation table, InsertColumn column)
{
	TupleDesc description = RelationGetDescr(table);

	for (int i = 0; i < description->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(description, i);

		if (attribute->atttypid == column.type && namestrcmp(&attribute->attname, column.name) == 0)
			return i;
	}
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
	        errmsg("table \"%s\" has no column \"%s\" of type %s", RelationGetRelationName(table),
	               column.name, format_type_be(column.type)));
}

static void
prepare_defaults(Inserter *inserter, Relation table)
{
	for (int i = 0; i < RelationGetNumberOfAttributes(table); i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(table), i);
		bool has_default =
			attribute->attidentity || (attribute->atthasdef && !attribute->attgenerated);

		if (has_default && !inserter->sources[i].is_given)
			inserter->sources[i].default_value =
				ExecPrepareExpr((Expr *) build_column_default(table, i + 1), inserter->executor);
	}
}

Inserter *
inserter_open(Oid table_id, const InsertColumn *columns, int count)
{
	Relation table = table_open(table_id, RowExclusiveLock);
	EState *executor = CreateExecutorState();
	MemoryContext caller = MemoryContextSwitchTo(executor->es_query_cxt);
	Inserter *inserter = palloc0(offsetof(Inserter, sources) +
	                             RelationGetNumberOfAttributes(table) * sizeof(ColumnSource));

	inserter->executor = executor;
	for (int i = 0; i < count; i++)
		inserter->sources[find_column(table, columns[i])] =
			(ColumnSource){.is_given = true, .position = i};
	prepare_defaults(inserter, table);

	inserter->row = table_slot_create(table, &executor->es_tupleTable);
	inserter->target = makeNode(ResultRelInfo);
	InitResultRelInfo(inserter->target, table, 0, NULL, 0);
	ExecOpenIndices(inserter->target, false);

	/* A foreign key's trigger would run a query for each row, and lock the board's row. */
	inserter->target->ri_TrigDesc = NULL;
	MemoryContextSwitchTo(caller);
	return inserter;
}

void
inserter_add(Inserter *inserter, const Datum *values, const bool *nulls)
{
	ExprContext *context = GetPerTupleExprContext(inserter->executor);
	MemoryContext caller = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
	TupleTableSlot *row = inserter->row;

	for (int i = 0; i < row->tts_tupleDescriptor->natts; i++)
	{
		const ColumnSource *source = &inserter->sources[i];

		row->tts_isnull[i] = !source->is_given || nulls[source->position];
		if (source->is_given)
			row->tts_values[i] = values[source->position];
		else if (source->default_value != NULL)
			row->tts_values[i] = ExecEvalExpr(source->default_value, context, &row->tts_isnull[i]);
	}
	ExecSimpleRelationInsert(inserter->target, inserter->executor, ExecStoreVirtualTuple(row));
	ExecClearTuple(row);
	MemoryContextSwitchTo(caller);
	ResetExprContext(context);
}

void
inserter_close(Inserter *inserter)
{
	ExecCloseIndices(inserter->target);
	table_close(inserter->target->ri_RelationDesc, NoLock);
	ExecResetTupleTable(inserter->executor->es_tupleTable, false);
	FreeExecutorState(inserter->executor);
}
