/* Compiles paths into trees of steps, on the main thread and in the current memory context. */
#ifndef RANKING_PATH_H
#define RANKING_PATH_H

#include "common/base/text.h"
#include "common/decode/steps.h"

#define MAX_STEPS 1000
#define SMALL_TREE_STEPS 16

/* A loop counts as a step too. Adding more steps than this is an ERROR. */
extern PathTree *path_tree_create(int most_steps);

/* Adds steps such as .a."b c"[0], and returns the last, or NULL if they are malformed. */
extern Step *path_tree_add(PathTree *tree, Text steps);

/* The name that well-formed steps begin with. It is absent if they begin with none. */
extern Text path_first_name(Text steps);

/* Adds steps that are known to be well formed, and returns the last one's slot in the row. */
extern const Value *path_tree_value(PathTree *tree, const char *steps);

/* Adds a step that no path from the root leads to, for a value from outside the payload. */
extern Step *path_tree_add_detached(PathTree *tree);

/* Has another tree applied to each element of a step's array, and returns the loop's slot. */
extern int path_tree_add_loop(PathTree *tree, Step *step, PathTree *element_tree);

#endif
