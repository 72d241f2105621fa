/* Finds the entries of many keys at once, in the trees that order_tree.h describes. */
#ifndef RANKING_ORDER_SEARCH_H
#define RANKING_ORDER_SEARCH_H

#include "common/base/items.h"
#include "common/storage/order_tree.h"

/* What is found under one key. It is the value in a table of keys. */
typedef struct KeyEntries
{
	List *entries; /* of OrderEntry, with no removals */
	int32 bytes;
	bool may_cut; /* the caller can do without the entries if there are very many */
	bool is_cut;  /* there are, and the list is empty */
} KeyEntries;

extern void order_keys_init(ItemTable *keys);

/* The result moves when a key is added. */
extern KeyEntries *order_keys_add(ItemTable *keys, const OrderKey *key);
extern KeyEntries *order_keys_find(const ItemTable *keys, const OrderKey *key); /* or NULL */
extern uint32 order_keys_number(const ItemTable *keys, const OrderKey *key);    /* or NO_ENTRY */

static inline const OrderKey *
order_keys_key(const ItemTable *keys, uint32 number)
{
	return (const OrderKey *) items_text(keys, number).data;
}

/* Adds to each key's list its entries of one kind, which it allocates in the current context. */
extern void order_tree_find(const OrderView *view, OrderEntryKind kind, ItemTable *keys);

#endif
