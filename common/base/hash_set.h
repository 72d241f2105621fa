/* A set of 64-bit hashes. */
#ifndef RANKING_HASH_SET_H
#define RANKING_HASH_SET_H

typedef struct HashSetMember
{
	uint64 hash;
	char status;
} HashSetMember;

#define SH_PREFIX hash_set
#define SH_ELEMENT_TYPE HashSetMember
#define SH_KEY_TYPE uint64
#define SH_KEY hash
#define SH_HASH_KEY(table, key) ((uint32) (key))
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

#endif
