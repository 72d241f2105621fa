/* Catches errors in a subtransaction, as an EXCEPTION clause does in PL/pgSQL. */
#include "postgres.h"

#include "access/xact.h"
#include "utils/resowner.h"

#include "common/storage/attempt.h"

static ErrorData *
error_of(void (*work)(void *), void *argument)
{
	MemoryContext caller = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(caller);
	PG_TRY();
	{
		work(argument);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();
	RollbackAndReleaseCurrentSubTransaction();
	MemoryContextSwitchTo(caller);
	CurrentResourceOwner = owner;
	return error;
}

const char *
attempt(void (*work)(void *), void *argument)
{
	ErrorData *error = error_of(work, argument);

	return error != NULL ? error->message : NULL;
}

bool
attempt_on_input(void (*work)(void *), void *argument)
{
	ErrorData *error = error_of(work, argument);
	int category = error != NULL ? ERRCODE_TO_CATEGORY(error->sqlerrcode) : 0;

	if (category == ERRCODE_INSUFFICIENT_RESOURCES || category == ERRCODE_OPERATOR_INTERVENTION)
		ReThrowError(error);
	return error == NULL;
}
