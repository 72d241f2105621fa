/* The worker's loop. */
#ifndef RANKING_PIPELINE_H
#define RANKING_PIPELINE_H

extern struct Catalog *MyCatalog;
extern struct Scoreboard *MyScoreboard;
extern struct Publisher *MyPublisher;

extern void pipeline_run(void) __attribute__((noreturn));

#endif
