/* Reads the members of a mapping, on the main thread. Each function raises an ERROR on a misfit. */
#ifndef RANKING_MEMBER_H
#define RANKING_MEMBER_H

#include "nodes/pg_list.h"
#include "utils/jsonb.h"

#include "common/base/text.h"

#define refuse(hint, ...)                                                                          \
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg(__VA_ARGS__),                  \
	        errhint("%s", hint))

typedef struct Member
{
	const char *key; /* an element of an array has the array's */
	JsonbValue value;
} Member;

/* These return lists of Member. */
extern List *members_of(JsonbContainer *container, const char *key);
extern List *members_of_object(const Member *member, int limit, const char *hint);

/* The elements of an array, which must not be empty, or else the member alone. */
extern List *members_of_list(const Member *member, int limit, const char *hint);

/* If the member is an object with this one key, returns its value under the member's own key. */
extern Member *member_wrapped_in(const Member *member, const char *key);

extern char *member_string(const Member *member, const char *hint);

/* A scalar in UTF-8, spelled as a message's would be. Null and the empty string are absent. */
extern Text member_scalar(const Member *member, const char *hint);

#endif
