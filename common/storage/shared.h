/* Shared memory: a slot for each active board, where its worker and the backends meet. */
#ifndef RANKING_SHARED_H
#define RANKING_SHARED_H

#include "datatype/timestamp.h"
#include "port/atomics.h"
#include "storage/condition_variable.h"
#include "storage/latch.h"
#include "storage/spin.h"

#define MAX_BOARDS 512
#define TROUBLE_BYTES 512

#define NOT_PRELOADED "ranking is not in shared_preload_libraries"
#define NO_WORKER_SLOT                                                                             \
	"no background worker slot is free: raise max_worker_processes and restart the server"

/* Each part of the worker reports its own kind of trouble. The gravest come first. */
typedef enum Trouble
{
	TROUBLE_WORKER,    /* can't start, or exited with an error */
	TROUBLE_MEMORY,    /* past its memory limit */
	TROUBLE_PARTITION, /* a partition is stopped until seek */
	TROUBLE_KAFKA,     /* unreachable, or a topic is missing */
	TROUBLE_KEYS,      /* someone else owns the keys */
	TROUBLE_REDIS,
	TROUBLE_SOURCE, /* recent events are all rejected or ignored */
	TROUBLE_GAP,    /* Kafka's retention overtook the board */
	TROUBLE_HISTORY
} Trouble;

/* Troubles up to the first make the state "error". Those up to the second can hold work back. */
#define LAST_ERROR_TROUBLE TROUBLE_PARTITION
#define LAST_BLOCKING_TROUBLE TROUBLE_REDIS

#define TROUBLE_COUNT (TROUBLE_HISTORY + 1)

/* The kinds of work that can wait for a worker. */
typedef enum WorkKind
{
	WORK_KAFKA, /* records that could be read, and are not committed */
	WORK_INBOX, /* recorded events */
	WORK_ITEMS, /* changes to ranking.items */
	WORK_REDIS  /* sets that are due to be written or marked fresh */
} WorkKind;

#define WORK_KINDS (WORK_REDIS + 1)

typedef struct Work
{
	bool waiting;
	int64 progress; /* any number that changes when some of the work gets done, and only then */
} Work;

/* The facts from which a backend judges whether a board is stuck. Times are by clock_ms. */
typedef struct Activity
{
	int64 reported_ms; /* when a worker last called slot_report, or else the slot was taken */
	int64
		lag_seen_ms; /* when the stored end offsets were last known to be right; 0 if they aren't */
	Work work[WORK_KINDS];
	int64 stalled_ms[WORK_KINDS]; /* how long each kind had then waited without progress */
} Activity;

typedef struct BoardSlot
{
	/* Changed under the lock of the whole table. database is invalid in a free slot. */
	Oid database;
	int32 board_id;
	uint64 requests; /* how often a worker was asked for, so that none is missed by one leaving */

	/* Readers check these against Redis and their caches. */
	pg_atomic_uint64 generation;      /* of the sets that may be served; 0 for none */
	pg_atomic_uint64 synced_sequence; /* a sync has promised this commit, so serve nothing older */
	pg_atomic_uint64 revision;        /* of the settings that the worker scores by */

	pg_atomic_uint64 feeds; /* moves when rows are committed for the worker to fetch */

	/* The launcher has seen a reload since it started the worker, and the worker has not looked. */
	pg_atomic_uint32 must_reload;

	/* sync takes a ticket and waits until the worker has answered it. */
	pg_atomic_uint64 sync_requested;
	pg_atomic_uint64 sync_answered;
	pg_atomic_uint64 sync_awaited_at; /* a TimestampTz, which callers renew as they wait */
	ConditionVariable sync_changed;

	slock_t mutex; /* guards the rest */
	pid_t pid;
	Latch *latch;
	int64 memory_bytes;
	Activity activity;
	char sync_waits_for[TROUBLE_BYTES];
	int sync_level; /* of the last answer: 0, WARNING or ERROR */
	char sync_message[TROUBLE_BYTES];
	char troubles[TROUBLE_COUNT][TROUBLE_BYTES];
} BoardSlot;

extern void shared_install(void);
extern bool shared_is_installed(void);

/* An ERROR with a hint unless the library was preloaded. */
extern void shared_require(void);

/* The slot of a board of this database, or NULL: on a standby, or if the board is not active. */
extern BoardSlot *slot_find(int32 board_id);

extern void slot_wake(BoardSlot *slot);

/* Cuts a message to size, and makes it valid in the database's encoding. NULL becomes empty. */
extern void slot_fit_message(char fitted[TROUBLE_BYTES], const char *message);

/* Sets a trouble, or clears it if message is NULL. Returns whether that was news. */
extern bool slot_set_trouble(BoardSlot *slot, Trouble kind, const char *message);

/* The gravest trouble and its kind, or NULL. */
extern char *slot_trouble(BoardSlot *slot, Trouble *kind);

/*
 * The worker's main loop calls this about ten times a second, with an element for each WorkKind.
 * While it is loading its state it passes NULL, as no work is then expected to move.
 */
extern void slot_report(BoardSlot *slot, const Work *work);

/*
 * Says that Kafka has just shown where all the known partitions end, and that this is committed; or
 * with false, that Kafka could not tell. The lag becomes unknown unless this is repeated.
 */
extern void slot_set_lag_known(BoardSlot *slot, bool known);

extern void slot_set_memory(BoardSlot *slot, int64 bytes);

/* Fills in the memory of every other worker on the server, and returns how many there are. */
extern int slots_memory_of_others(const BoardSlot *slot, int64 bytes[MAX_BOARDS]);

/* For the launcher and its workers. */
extern BoardSlot *slot_at(int index);
extern void slot_request(int32 board_id); /* a new worker, in place of any that is running */
extern void slot_release(BoardSlot *slot, uint64 requests_seen); /* unless more have come */
extern void slot_identify(BoardSlot *slot, Oid *database, int32 *board_id, uint64 *requests);
extern int slots_in_use(void); /* no slot from this index on has ever been taken */
extern void launcher_announce(Latch *latch);
extern void launcher_wake(void);
extern void scanner_announce(Oid database);
extern Oid scanner_last_database(void);

#endif
