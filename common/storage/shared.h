/*
 * Shared memory. Each active board has a slot, through which its worker, the launcher and users'
 * backends tell each other what they need to know. Only a process's main thread may use it.
 *
 * One LWLock guards which board has which slot. A slot's spinlock may be taken while that lock is
 * held, but not the other way round.
 */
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
	TROUBLE_WORKER,    /* the worker cannot start, or has exited with an error */
	TROUBLE_MEMORY,    /* the worker is past its memory limit */
	TROUBLE_PARTITION, /* a partition is stopped until ranking.seek is called */
	TROUBLE_KAFKA,     /* Kafka is unreachable, or a topic is missing */
	TROUBLE_TRANSFORM, /* a source waits for its transform */
	TROUBLE_KEYS,      /* another writer owns the board's keys in Redis */
	TROUBLE_REDIS,     /* Redis is unreachable, or refuses writes */
	TROUBLE_TABLE,     /* a source table is gone, altered or locked */
	TROUBLE_SOURCE,    /* a source's recent events are rejected or ignored */
	TROUBLE_OVERFLOW,  /* a day has too many combinations of attribute values */
	TROUBLE_AUDIENCES, /* a list has more audiences than can be kept in Redis */
	TROUBLE_GAP,       /* Kafka deleted records before they were read */
	TROUBLE_HISTORY    /* history could not be written */
} Trouble;

/* This trouble and the graver ones make the state "error"; the rest make it "degraded". */
#define LAST_ERROR_TROUBLE TROUBLE_PARTITION

/* This trouble and the graver ones can explain why work is not getting done. */
#define LAST_BLOCKING_TROUBLE TROUBLE_REDIS

#define TROUBLE_COUNT (TROUBLE_HISTORY + 1)

/* The kinds of work that can wait for a worker. */
typedef enum WorkKind
{
	WORK_KAFKA,  /* records that could be read, and are not committed */
	WORK_INBOX,  /* recorded events */
	WORK_ITEMS,  /* changes to ranking.items */
	WORK_TABLES, /* rows of source tables */
	WORK_REDIS   /* sets that are due to be written or marked fresh */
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
	/* When a worker last called slot_report or, if none has, when the board got its slot. */
	int64 reported_ms;

	/* When the stored end offsets were last confirmed, or 0 if they cannot be trusted. */
	int64 lag_seen_ms;

	/* The work at the last report, and how long each kind had then waited without progress. */
	Work work[WORK_KINDS];
	int64 stalled_ms[WORK_KINDS];
} Activity;

typedef struct BoardSlot
{
	/* These three change under the LWLock. A free slot has an invalid database. */
	Oid database;
	int32 board_id;
	_Atomic uint64
		requests; /* counts calls of slot_request, so that an exiting worker misses none */

	/* Readers use sets in Redis only if they are stamped with this generation; 0 means none. */
	pg_atomic_uint64 generation;

	/* A sync has promised the commit with this number, so readers must serve nothing older. */
	pg_atomic_uint64 synced_sequence;

	/* The board's revision as the worker knows it. It is 0 from a change until the worker looks. */
	pg_atomic_uint64 revision;

	/*
	 * Counts the transactions that have added to the inbox or to a log of changes. The second is
	 * its value before the worker's last drain. Only the first transaction after that wakes the
	 * worker.
	 */
	pg_atomic_uint64 feeds;
	pg_atomic_uint64 feeds_seen;

	/* How many consumer threads the worker has beyond the first of each group of sources. */
	pg_atomic_uint32 extra_threads;

	/* The launcher sets this at a reload, in case a starting worker has missed the signal. */
	pg_atomic_uint32 must_reload;

	/* sync increments the first of these, and waits for the worker to raise the second to it. */
	pg_atomic_uint64 sync_requested;
	pg_atomic_uint64 sync_answered;
	pg_atomic_uint64 sync_awaited_at; /* a TimestampTz, which callers renew as they wait */
	ConditionVariable sync_changed;

	slock_t mutex; /* guards the fields below */
	pid_t pid;     /* of the worker, or 0 if there is none */
	Latch *latch;
	int64 memory_bytes;
	Activity activity;
	char sync_waits_for[TROUBLE_BYTES]; /* the reason to give if a sync times out */
	int sync_level;                     /* of the last answer: 0, WARNING or ERROR */
	char sync_message[TROUBLE_BYTES];
	char troubles[TROUBLE_COUNT][TROUBLE_BYTES]; /* empty for a kind that is absent */
} BoardSlot;

extern void shared_install(void);
extern bool shared_is_installed(void);

/* Raises an ERROR unless the library was preloaded. */
extern void shared_require(void);

/* Finds the slot of a board of this database. An inactive board, or a standby, has none. */
extern BoardSlot *slot_find(int32 board_id);

/* Sets the worker's latch, if the board has a worker. */
extern void slot_wake(BoardSlot *slot);

/* Cuts a message to size, and makes it valid in the database's encoding. NULL becomes empty. */
extern void slot_fit_message(char fitted[TROUBLE_BYTES], const char *message);

/* Sets a trouble, or clears it if message is NULL. Returns whether that changed anything. */
extern bool slot_set_trouble(BoardSlot *slot, Trouble kind, const char *message);

/* Returns a copy of the gravest trouble's message and sets its kind, or returns NULL. */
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

/* The sum of extra_threads over all boards. */
extern int slots_extra_threads(void);

/* Whether some board lacks a worker, for no other reason than that none has been started yet. */
extern bool slots_await_workers(void);

/* Starts a worker for a board of this database, or has the running one look for changes to it. */
extern void slot_request(int32 board_id);

/* Frees the slot, unless a worker has been requested since slot_identify gave requests_seen. */
extern void slot_release(BoardSlot *slot, uint64 requests_seen);
extern void slot_identify(BoardSlot *slot, Oid *database, int32 *board_id, uint64 *requests);

/* No slot from the index slots_in_use() onwards has ever been taken. */
extern BoardSlot *slot_at(int index);
extern int slots_in_use(void);

/* The launcher gives its latch, so that any process can wake it. */
extern void launcher_announce(Latch *latch);
extern void launcher_wake(void);

/* The process that scans a database for boards tells the launcher that it has finished. */
extern void scanner_announce(Oid database);
extern Oid scanner_last_database(void);

/*
 * A process that finds none of max_worker_processes free announces that. The second function then
 * returns true to one caller, which must end a process of its own to make room.
 */
extern void process_wanted_announce(void);
extern bool process_wanted_take(void);

#endif
