/* Copies PostgreSQL's time zones into tables, and finds them by name. */
#include "postgres.h"

#include "nodes/pg_list.h"
#include "utils/memutils.h"

#include "common/base/arrays.h"
#include "common/base/clock.h"
#include "common/scoring/dates.h"
#include "common/scoring/zone_data.h"

typedef struct NamedZone
{
	Text name;
	const Zone *zone;
} NamedZone;

/* Every different table. Many names share one. */
static List *tables;

/* These are lists of NamedZone. The second is sorted, and never changes once it is set. */
static List *requested_zones;
static List *iana_zones;

/* Returns a lasting copy of a table. */
static const Zone *
keep_table(const Transition *transitions, int count)
{
	Size bytes = count * sizeof(Transition);
	ListCell *cell;

	foreach (cell, tables)
	{
		const Zone *zone = lfirst(cell);

		if (zone->count == count && memcmp(zone->transitions, transitions, bytes) == 0)
			return zone;
	}

	Zone *zone = palloc(sizeof(Zone));

	*zone = (Zone){count, memcpy(palloc(bytes), transitions, bytes)};
	tables = lappend(tables, zone);
	return zone;
}

static const Zone *
build_table(const pg_tz *source)
{
	int64 end = (int64) day_number((Date){ZONE_LAST_YEAR + 1, 1, 1}) * SECS_PER_DAY;
	Transition *transitions = NULL;
	uint32 capacity = 0;
	int count = 0;

	for (int64 at = (int64) day_number((Date){0, 1, 1}) * SECS_PER_DAY; at < end;)
	{
		/* Asked at the very second of its last stored change, PostgreSQL would see no more. */
		pg_time_t asked = at + SECS_FROM_1970_TO_2000 + 1;
		pg_time_t next;
		long offset, next_offset;
		int is_dst;
		int found =
			pg_next_dst_boundary(&asked, &offset, &is_dst, &next, &next_offset, &is_dst, source);

		if (found < 0)
			elog(ERROR, "could not read the transitions of a time zone");
		if (count == 0 || transitions[count - 1].offset != offset)
		{
			/* The fields are set singly so that the padding stays zero, for memcmp. */
			array_reserve(CurrentMemoryContext, transitions, capacity, (uint32) count + 1);
			transitions[count].at = at;
			transitions[count++].offset = (int) offset;
		}
		at = found > 0 ? next - SECS_FROM_1970_TO_2000 : end;
	}

	const Zone *zone = keep_table(transitions, count);

	pfree(transitions);
	return zone;
}

static List *
append_zone(List *zones, const char *name, const pg_tz *source)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	NamedZone *named = palloc(sizeof(NamedZone));

	*named = (NamedZone){text_of(pstrdup(name)), build_table(source)};
	zones = lappend(zones, named);
	MemoryContextSwitchTo(caller);
	return zones;
}

const Zone *
zone_named(const char *name)
{
	ListCell *cell;

	foreach (cell, requested_zones)
		if (strcmp(((NamedZone *) lfirst(cell))->name.data, name) == 0)
			return ((NamedZone *) lfirst(cell))->zone;

	pg_tz *source = pg_tzset(name);

	if (source == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("time zone \"%s\" not recognized", name));
	requested_zones = append_zone(requested_zones, name, source);
	return ((NamedZone *) llast(requested_zones))->zone;
}

static int
compare_names(const void *a, const void *b)
{
	Text left = ((NamedZone *) lfirst((const ListCell *) a))->name;
	Text right = ((NamedZone *) lfirst((const ListCell *) b))->name;
	int order = left.length - right.length;

	for (int i = 0; order == 0 && i < left.length; i++)
		order = lower_case(left.data[i]) - lower_case(right.data[i]);
	return order;
}

/* Names that begin in lower case, such as localtime, are the machine's own and not IANA's. */
void
iana_zones_load(void)
{
	if (iana_zones != NIL)
		return;

	pg_tzenum *sources = pg_tzenumerate_start();
	List *zones = NIL;

	for (pg_tz *source; (source = pg_tzenumerate_next(sources)) != NULL;)
	{
		const char *name = pg_get_timezone_name(source);

		if (lower_case(name[0]) != name[0])
			zones = append_zone(zones, name, source);
	}
	pg_tzenumerate_end(sources);
	qsort(list_head(zones), list_length(zones), sizeof(ListCell), compare_names);
	iana_zones = zones;
}

static const NamedZone *
find_iana_zone(Text name)
{
	ListCell wanted = {.ptr_value = &(NamedZone){.name = name}};

	iana_zones_load();

	const ListCell *found = bsearch(&wanted, list_head(iana_zones), list_length(iana_zones),
	                                sizeof(ListCell), compare_names);

	return found != NULL ? lfirst(found) : NULL;
}

const Zone *
iana_zone(Text name)
{
	const NamedZone *found = find_iana_zone(name);

	return found != NULL ? found->zone : NULL;
}

const char *
iana_zone_name(Text name)
{
	const NamedZone *found = find_iana_zone(name);

	return found != NULL ? found->name.data : NULL;
}
