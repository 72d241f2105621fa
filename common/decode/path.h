/* Paths into JSON. Those with one root form a tree, which finds them all in one pass. */
#ifndef RANKING_PATH_H
#define RANKING_PATH_H

#include "common/decode/json.h"
#include "common/base/text.h"

typedef struct PathTree PathTree;

extern PathTree *path_tree_create(void);

/*
 * Adds steps such as .a."b c"[0], and returns where path_tree_search will leave the value, or NULL
 * if they are malformed.
 */
extern JsonNode **path_tree_add(PathTree *tree, Text steps);

/*
 * Finds every path under a root; those that lead nowhere get NULL. Returns a measure of the work.
 */
extern int64 path_tree_search(PathTree *tree, JsonNode *root);

#endif
