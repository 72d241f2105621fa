/* Opens a message's bytes as JSON, and the strings in it that hold more JSON. */
#ifndef RANKING_DOCUMENT_H
#define RANKING_DOCUMENT_H

#include "common/decode/json.h"
#include "common/base/text.h"

/* The root, in scratch memory, or NULL and the reason. */
extern JsonNode *document_open(Text payload, const char **reason);

#define GROUP_BYTES 8192
#define GROUP_ROOM_BYTES ((GROUP_BYTES / 2 + JSON_MAX_DEPTH + 8) * sizeof(JsonNode) + GROUP_BYTES)

/*
 * The same for the first few payloads, and returns how many. Their roots are NULL unless all are
 * plain, valid objects. It needs GROUP_ROOM_BYTES of room, which it moves on by what it keeps. It
 * calls nothing of PostgreSQL's, so another thread may run it.
 */
extern int document_prepare(const Text *payloads, int count, JsonNode **roots, char **room);

/*
 * The array or object that a string holds, or else the node itself. A string that begins like an
 * object and is none gives a JSON_MALFORMED_VALUE, lest its fields pass for absent.
 */
extern JsonNode *node_open(JsonNode *node);

/* Whether two values are written alike, but for spaces and escapes. */
extern bool nodes_equal(const JsonNode *a, const JsonNode *b);

static inline Text
node_text(const JsonNode *node)
{
	return (Text){node->text, (int) node->length};
}

static inline Text
node_key(const JsonNode *node)
{
	return (Text){node->text - node->key_distance, (int) node->key_length};
}

static inline bool
node_is_container(const JsonNode *node)
{
	return node->kind == JSON_ARRAY || node->kind == JSON_OBJECT;
}

static inline bool
node_is_faulty(const JsonNode *node)
{
	return node->kind >= JSON_HALF_PAIR;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): child is a name to declare */
#define for_each_child(child, parent)                                                              \
	for (JsonNode *child = (parent) + 1, *child##_end = (parent) + (parent)->size;                 \
	     child < child##_end; child += child->size)
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
