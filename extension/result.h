/* Returns one row from a SQL function. */
#ifndef RANKING_RESULT_H
#define RANKING_RESULT_H

#include "access/htup_details.h"
#include "funcapi.h"

static inline Datum
result_row(FunctionCallInfo fcinfo, Datum *values, bool *nulls)
{
	TupleDesc columns;

	get_call_result_type(fcinfo, NULL, &columns);
	return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(columns), values, nulls));
}

#endif
