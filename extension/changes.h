/* Tells a board's worker, at commit, of what a transaction has written for it. */
#ifndef RANKING_CHANGES_H
#define RANKING_CHANGES_H

/* For rows added to the inbox or the item log. Cheap enough to call for each row. */
extern void changes_note(int32 board_id);

/* Whether this transaction has written anything that the board's worker can't see yet. */
extern bool changes_pending(int32 board_id);

#endif
