/* The table of board slots in shared memory. */
#include "postgres.h"

#include <stdatomic.h>

#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/storage/shared.h"

/* Whoever waits for a process tries again within this time, so an older wish is out of date. */
#define WANTED_MS 1500

typedef struct SharedState
{
	LWLock *lock;
	Latch *launcher;
	Oid scanned;                     /* the database that was last scanned for boards */
	_Atomic int64 process_wanted_ms; /* when a process last could not be started, or 0 */
	int slots_in_use;
	BoardSlot slots[MAX_BOARDS];
} SharedState;

static SharedState *shared;
static shmem_request_hook_type next_request_hook;
static shmem_startup_hook_type next_startup_hook;

static void
request_memory(void)
{
	if (next_request_hook != NULL)
		next_request_hook();
	RequestAddinShmemSpace(sizeof(SharedState));
	RequestNamedLWLockTranche("ranking", 1);
}

static void
init_slot(BoardSlot *slot)
{
	pg_atomic_init_u64(&slot->generation, 0);
	pg_atomic_init_u64(&slot->synced_sequence, 0);
	pg_atomic_init_u64(&slot->revision, 0);
	pg_atomic_init_u64(&slot->feeds, 0);
	pg_atomic_init_u64(&slot->feeds_seen, 0);
	pg_atomic_init_u32(&slot->extra_threads, 0);
	pg_atomic_init_u32(&slot->must_reload, false);
	pg_atomic_init_u64(&slot->sync_requested, 0);
	pg_atomic_init_u64(&slot->sync_answered, 0);
	pg_atomic_init_u64(&slot->sync_awaited_at, 0);
	ConditionVariableInit(&slot->sync_changed);
	SpinLockInit(&slot->mutex);
}

static void
attach_memory(void)
{
	bool found;

	if (next_startup_hook != NULL)
		next_startup_hook();

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	shared = ShmemInitStruct("ranking", sizeof(SharedState), &found);
	if (!found)
	{
		memset(shared, 0, sizeof(SharedState));
		shared->lock = &GetNamedLWLockTranche("ranking")->lock;
		for (int i = 0; i < MAX_BOARDS; i++)
			init_slot(&shared->slots[i]);
	}
	LWLockRelease(AddinShmemInitLock);
}

void
shared_install(void)
{
	next_request_hook = shmem_request_hook;
	shmem_request_hook = request_memory;
	next_startup_hook = shmem_startup_hook;
	shmem_startup_hook = attach_memory;
}

bool
shared_is_installed(void)
{
	return shared != NULL;
}

void
shared_require(void)
{
	if (shared == NULL)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE), errmsg(NOT_PRELOADED),
			errhint(
				"Add ranking to shared_preload_libraries in postgresql.conf, and restart the server."));
}

static BoardSlot *
search_slots(Oid database, int32 board_id)
{
	for (int i = 0; i < shared->slots_in_use; i++)
		if (shared->slots[i].database == database && shared->slots[i].board_id == board_id)
			return &shared->slots[i];
	return NULL;
}

BoardSlot *
slot_find(int32 board_id)
{
	shared_require();
	LWLockAcquire(shared->lock, LW_SHARED);

	BoardSlot *slot = search_slots(MyDatabaseId, board_id);

	LWLockRelease(shared->lock);
	return slot;
}

BoardSlot *
slot_at(int index)
{
	return &shared->slots[index];
}

int
slots_in_use(void)
{
	return shared->slots_in_use;
}

int
slots_extra_threads(void)
{
	int count = 0;

	for (int i = 0; i < shared->slots_in_use; i++)
		count += (int) pg_atomic_read_u32(&shared->slots[i].extra_threads);
	return count;
}

static bool
awaits_worker(BoardSlot *slot)
{
	SpinLockAcquire(&slot->mutex);

	const char *trouble = slot->troubles[TROUBLE_WORKER];
	bool awaits = slot->pid == 0 && (trouble[0] == '\0' || strcmp(trouble, NO_WORKER_SLOT) == 0);

	SpinLockRelease(&slot->mutex);
	return awaits;
}

bool
slots_await_workers(void)
{
	bool found = false;

	LWLockAcquire(shared->lock, LW_SHARED);
	for (int i = 0; i < shared->slots_in_use && !found; i++)
		found = OidIsValid(shared->slots[i].database) && awaits_worker(&shared->slots[i]);
	LWLockRelease(shared->lock);
	return found;
}

static BoardSlot *
take_free_slot(int32 board_id)
{
	BoardSlot *slot = search_slots(InvalidOid, 0);

	if (slot == NULL && shared->slots_in_use < MAX_BOARDS)
		slot = &shared->slots[shared->slots_in_use++];
	if (slot == NULL)
		return NULL;

	slot->database = MyDatabaseId;
	slot->board_id = board_id;
	pg_atomic_write_u64(&slot->synced_sequence, 0);
	for (int kind = 0; kind < TROUBLE_COUNT; kind++)
		slot_set_trouble(slot, kind, NULL);

	Activity activity = {.reported_ms = clock_ms()};

	SpinLockAcquire(&slot->mutex);
	slot->activity = activity;
	SpinLockRelease(&slot->mutex);
	return slot;
}

/* This runs after a commit, so it must not fail. If no slot is free, ranking.status says so. */
void
slot_request(int32 board_id)
{
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);

	BoardSlot *slot = search_slots(MyDatabaseId, board_id);

	if (slot == NULL)
		slot = take_free_slot(board_id);
	if (slot != NULL)
	{
		slot->requests++;
		pg_atomic_write_u64(&slot->revision, 0);
		slot_wake(slot);
	}
	LWLockRelease(shared->lock);
	launcher_wake();
}

void
slot_release(BoardSlot *slot, uint64 requests_seen)
{
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	if (slot->requests == requests_seen)
	{
		slot->database = InvalidOid;
		slot->board_id = 0;
	}
	LWLockRelease(shared->lock);
	ConditionVariableBroadcast(&slot->sync_changed);
}

void
slot_identify(BoardSlot *slot, Oid *database, int32 *board_id, uint64 *requests)
{
	LWLockAcquire(shared->lock, LW_SHARED);
	*database = slot->database;
	*board_id = slot->board_id;
	*requests = slot->requests;
	LWLockRelease(shared->lock);
}

void
slot_wake(BoardSlot *slot)
{
	SpinLockAcquire(&slot->mutex);

	Latch *latch = slot->latch;

	SpinLockRelease(&slot->mutex);
	if (latch != NULL)
		SetLatch(latch);
}

void
slot_fit_message(char fitted[TROUBLE_BYTES], const char *message)
{
	memset(fitted, 0, TROUBLE_BYTES);
	strlcpy(fitted, message != NULL ? message : "", TROUBLE_BYTES);
	replace_invalid_bytes(fitted);
}

bool
slot_set_trouble(BoardSlot *slot, Trouble kind, const char *message)
{
	char fitted[TROUBLE_BYTES];

	slot_fit_message(fitted, message);
	SpinLockAcquire(&slot->mutex);

	bool changed = strcmp(slot->troubles[kind], fitted) != 0;

	memcpy(slot->troubles[kind], fitted, TROUBLE_BYTES);
	SpinLockRelease(&slot->mutex);
	return changed;
}

char *
slot_trouble(BoardSlot *slot, Trouble *kind)
{
	char message[TROUBLE_BYTES] = "";

	SpinLockAcquire(&slot->mutex);
	for (int i = 0; i < TROUBLE_COUNT && message[0] == '\0'; i++)
	{
		strlcpy(message, slot->troubles[i], TROUBLE_BYTES);
		*kind = i;
	}
	SpinLockRelease(&slot->mutex);
	return message[0] != '\0' ? pstrdup(message) : NULL;
}

/* Time counts as stalled only between two reports that both found the same work waiting. */
static void
note_work(Activity *activity, WorkKind kind, Work work, int64 now_ms)
{
	Work before = activity->work[kind];

	if (before.waiting && work.waiting && work.progress == before.progress)
		activity->stalled_ms[kind] += now_ms - activity->reported_ms;
	else
		activity->stalled_ms[kind] = 0;
	activity->work[kind] = work;
}

void
slot_report(BoardSlot *slot, const Work *work)
{
	int64 now_ms = clock_ms();

	SpinLockAcquire(&slot->mutex);
	for (int kind = 0; work != NULL && kind < WORK_KINDS; kind++)
		note_work(&slot->activity, kind, work[kind], now_ms);
	slot->activity.reported_ms = now_ms;
	SpinLockRelease(&slot->mutex);
}

void
slot_set_lag_known(BoardSlot *slot, bool known)
{
	int64 seen_ms = known ? clock_ms() : 0;

	SpinLockAcquire(&slot->mutex);
	slot->activity.lag_seen_ms = seen_ms;
	SpinLockRelease(&slot->mutex);
}

void
slot_set_memory(BoardSlot *slot, int64 bytes)
{
	SpinLockAcquire(&slot->mutex);
	slot->memory_bytes = bytes;
	SpinLockRelease(&slot->mutex);
}

int
slots_memory_of_others(const BoardSlot *slot, int64 bytes[MAX_BOARDS])
{
	int count = 0;

	for (int i = 0; i < shared->slots_in_use; i++)
	{
		BoardSlot *other = &shared->slots[i];

		SpinLockAcquire(&other->mutex);
		if (other != slot && other->pid != 0)
			bytes[count++] = other->memory_bytes;
		SpinLockRelease(&other->mutex);
	}
	return count;
}

void
launcher_announce(Latch *latch)
{
	shared->launcher = latch;
}

void
launcher_wake(void)
{
	Latch *latch = shared->launcher;

	if (latch != NULL)
		SetLatch(latch);
}

void
scanner_announce(Oid database)
{
	shared->scanned = database;
}

Oid
scanner_last_database(void)
{
	return shared->scanned;
}

void
process_wanted_announce(void)
{
	shared->process_wanted_ms = clock_ms();
}

bool
process_wanted_take(void)
{
	int64 wanted_ms = shared->process_wanted_ms;

	return wanted_ms != 0 && clock_ms() - wanted_ms < WANTED_MS &&
	       atomic_compare_exchange_strong(&shared->process_wanted_ms, &wanted_ms, 0);
}
