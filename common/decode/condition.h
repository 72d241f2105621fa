/* The conditions of a mapping's where and line_where. */
#ifndef RANKING_CONDITION_H
#define RANKING_CONDITION_H

#include "common/decode/lookup.h"

/* What the conditions are tried on. */
typedef enum Subject
{
	SUBJECT_MESSAGE, /* it has no events, so conditions on @ are passed over */
	SUBJECT_EVENT,   /* this serves too for an event that is its own one line */
	SUBJECT_LINE
} Subject;

/* On the main thread. A wanted value that is among the nulls stands for absence. */
extern List *conditions_compile(Layout *layout, const Member *where, bool of_line,
                                const ValueList *nulls);

/*
 * Returns NULL if all hold. Otherwise it returns a reason, and sets *excluded if one is known to
 * fail, as opposed to being unreadable.
 */
extern const char *conditions_check(FieldReader *reader, const List *conditions, Subject subject,
                                    bool *excluded);

#endif
