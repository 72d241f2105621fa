/* Keeps sets of users by day, and frees those that were used longest ago. */
#include "postgres.h"

#include "utils/memutils.h"

#include "common/base/clock.h"
#include "common/storage/window_users.h"
#include "worker/count/user_cache.h"

#define MAX_CLOSED_DAYS 2
#define IDLE_MS 60000

typedef struct CachedWindow
{
	Window window;
	UserSet users;
	UserCursor cursor;
	bool is_loaded;
	int64 used_ms;
} CachedWindow;

typedef struct CachedDay
{
	Window day;
	List *windows; /* of CachedWindow: the day itself and the shorter ones in it */
} CachedDay;

struct UserCache
{
	MemoryContext context;
	List *days; /* of CachedDay, the most recently used first */
};

UserCache *
user_cache_create(void)
{
	MemoryContext context =
		AllocSetContextCreate(TopMemoryContext, "ranking users", ALLOCSET_SMALL_SIZES);
	UserCache *cache = MemoryContextAlloc(context, sizeof(UserCache));

	*cache = (UserCache){context};
	return cache;
}

static CachedDay *
enter_day(UserCache *cache, const Board *board, TimestampTz at)
{
	CachedDay *found = NULL;
	ListCell *cell;

	foreach (cell, cache->days)
	{
		CachedDay *day = lfirst(cell);

		if (at < day->day.start || at >= day->day.end)
			continue;
		found = day;
		cache->days = foreach_delete_current(cache->days, cell);
		break;
	}
	if (found == NULL)
	{
		found = palloc(sizeof(CachedDay));
		*found = (CachedDay){window_at(board->zone, PERIOD_DAY, at)};
	}
	cache->days = lcons(found, cache->days);
	return found;
}

static CachedWindow *
enter_window(CachedDay *day, Window window)
{
	ListCell *cell;

	foreach (cell, day->windows)
	{
		CachedWindow *cached = lfirst(cell);

		if (cached->window.period == window.period && cached->window.start == window.start)
			return cached;
	}

	CachedWindow *added = palloc0(sizeof(CachedWindow));

	added->window = window;
	day->windows = lappend(day->windows, added);
	return added;
}

typedef struct Loading
{
	UserSet *users;
	const UserSet *wanted;
} Loading;

static void
add_records(Text records, void *context)
{
	const Loading *loading = context;

	if (loading->wanted != NULL)
		user_set_add_wanted_records(loading->users, records, loading->wanted);
	else
		user_set_add_records(loading->users, records);
}

UserSet *
user_cache_get(UserCache *cache, const Board *board, Window window, UserLoad *load)
{
	MemoryContext caller = MemoryContextSwitchTo(cache->context);
	CachedWindow *cached = enter_window(enter_day(cache, board, window.start), window);
	bool is_new = cached->used_ms == 0;

	MemoryContextSwitchTo(caller);
	cached->used_ms = clock_ms();
	if (!cached->is_loaded && (is_new || load->resumes || window.end > clock_now()))
		cached->is_loaded =
			window_users_read(board, window, &cached->cursor, &load->budget, add_records,
		                      &(Loading){&cached->users, load->wanted});
	return cached->is_loaded ? &cached->users : NULL;
}

bool
user_cache_is_full(const UserCache *cache)
{
	TimestampTz now = clock_now();
	int closed = 0;
	ListCell *cell;

	foreach (cell, cache->days)
		closed += ((CachedDay *) lfirst(cell))->day.end <= now;

	/* One more may be the day that is kept whole. */
	return closed > MAX_CLOSED_DAYS + 1;
}

/* Frees the day's closed windows that have not been used since a time. */
static void
trim_day(CachedDay *day, TimestampTz now, int64 used_since_ms)
{
	ListCell *cell;

	foreach (cell, day->windows)
	{
		CachedWindow *cached = lfirst(cell);

		if (cached->window.end > now || cached->used_ms >= used_since_ms)
			continue;
		user_set_free(&cached->users);
		pfree(cached);
		day->windows = foreach_delete_current(day->windows, cell);
	}
}

void
user_cache_forget(UserCache *cache, Window day)
{
	ListCell *cell;

	foreach (cell, cache->days)
		if (((CachedDay *) lfirst(cell))->day.start == day.start)
			trim_day(lfirst(cell), DT_NOEND, PG_INT64_MAX);
}

void
user_cache_trim(UserCache *cache, TimestampTz kept_day, bool memory_is_short)
{
	TimestampTz now = clock_now();
	int closed = 0;
	ListCell *cell;

	foreach (cell, cache->days)
	{
		CachedDay *day = lfirst(cell);

		if (day->day.start == kept_day)
			continue;

		bool is_extra = day->day.end <= now && ++closed > MAX_CLOSED_DAYS;

		trim_day(day, now, is_extra || memory_is_short ? PG_INT64_MAX : clock_ms() - IDLE_MS);
		if (day->windows != NIL)
			continue;
		pfree(day);
		cache->days = foreach_delete_current(cache->days, cell);
	}
}
