/* The fields of a mapping, compiled: the paths at which each may be found. */
#ifndef RANKING_FIELD_H
#define RANKING_FIELD_H

#include "common/decode/member.h"
#include "common/decode/steps.h"

#define MAX_PATHS 32

/* What a tree of paths is applied to. */
typedef enum Scope
{
	SCOPE_MESSAGE,
	SCOPE_EVENT, /* this shares the message's tree, unless there is an array of events */
	SCOPE_LINE,
	SCOPE_TIME_PART /* an element of a time that is written as an array */
} Scope;

#define SCOPE_COUNT (SCOPE_TIME_PART + 1)

/* A path points into the rows that the trees have in hand. */
typedef struct Path
{
	const Value *values[2]; /* the second is for an element of items, and the first for all else */
	const Value *elements;  /* if the field may be an array, the result of the loop over it */
	bool is_last;           /* of its field */
	bool from_event;        /* it begins with @ */
	int part_count;
	struct Field *parts; /* those of {"all": [...]}, which has no values of its own */
	int64 absences;
	const char *spelling; /* in the database's encoding */
	Text last_name;       /* absent unless its last step is a member of an object */
} Path;

/* The first path that is present gives the value. */
typedef struct Field
{
	const char *name;
	Path *paths;
	int count;    /* 0 if the field is not read */
	bool written; /* the user gave its paths */
	bool quoted;  /* reasons show its value */
	bool numeric; /* zero is a value, even if it is among the mapping's nulls */
} Field;

/* A field as one event or line has it. */
typedef struct Found
{
	const Value *value; /* NULL if it is absent */
	const Field *field;
	const Path *path;
} Found;

/* A header or, if it has no name, the record's key. */
typedef struct Attachment
{
	Text name;
	const Step *step;
} Attachment;

/* All that the paths of one mapping lead to. */
typedef struct Layout
{
	PathTree *trees[SCOPE_COUNT];
	List *attachments;
	List *written_paths;
	bool reads_headers;
	bool combines; /* some path has parts */
	bool quoted;
} Layout;

/* How a key of a mapping is read. */
typedef struct FieldKey
{
	const char *name;
	const char *default_paths[5];
	bool of_line; /* @ is the line, if the event has items */
	bool numeric;
	bool may_combine;
	Scope elements; /* the scope of an array's elements; left out if the field is never an array */
} FieldKey;

/* Compiles the member's paths, or the key's defaults if it is NULL, in the current context. */
extern Field field_compile(Layout *layout, const FieldKey *key, const Member *member);
extern Field field_compile_path(Layout *layout, const FieldKey *key, const char *spelling);

/* Whether any of its paths begins with @. */
extern bool field_reads_event(const Field *field);

/* Whether a path of a field that may be an array has found one, even if it is empty. */
static inline bool
field_has_array(const Field *field)
{
	for (int i = 0; i < field->count; i++)
		if (field->paths[i].elements->kind == KIND_ARRAY)
			return true;
	return false;
}

#endif
