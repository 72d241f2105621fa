/*
 * Orders a row's versions, and packs the row as the body of an entry.
 *
 * A row is its flags, source and first time, then its reading if it is a table's or its alias if it
 * has one, and then its versions. A version is its flags, its own time, its place in Kafka unless
 * it is a table's, its number if it has one, and its events after their length.
 */
#include "postgres.h"

#include "common/scoring/calendar.h"
#include "worker/orders/row.h"

#define FROM_TABLE 1
#define HAS_ALIAS 2

#define HAS_NUMBER 1
#define IS_TOMBSTONE 2

void
row_clear(Row *row)
{
	memset(row, 0, offsetof(Row, versions));
}

/* Whether a known version was read before the one that has just been. */
static bool
was_read_before(const RowVersion *known, const RowChange *change)
{
	return !change->is_read_again || known->partition != change->version.partition ||
	       known->offset <= change->version.offset;
}

static bool
is_earlier(const RowVersion *known, const RowVersion *version, const RowChange *change)
{
	if (known->has_number && version->has_number)
	{
		if (known->number != version->number)
			return known->number < version->number;
		if (known->is_tombstone && !version->is_tombstone)
			return false;
	}
	return was_read_before(known, change);
}

/* After a seek, or in a recreated topic, offsets no longer tell which record came first. */
static void
forget_offsets_if_rewound(Row *row, const RowChange *change)
{
	const RowVersion *read = &change->version;
	bool is_rewound = false;

	for (int i = 0; i < row->version_count; i++)
		is_rewound |=
			row->versions[i].partition == read->partition && row->versions[i].offset > read->offset;
	for (int i = 0; is_rewound && i < row->version_count; i++)
		if (row->versions[i].partition == read->partition)
			row->versions[i].offset = -1;
}

/* A replay starts with a day. It can't forget a version and keep an earlier one of that day. */
static void
drop_unreachable_versions(Row *row, const Zone *zone)
{
	RowVersion *end = row->versions + row->version_count;
	RowVersion *kept = end - 1;

	for (int i = row->version_count - 2; i >= 0 && end - kept < MAX_ROW_VERSIONS; i--)
		if (row->versions[i].own_time < kept->own_time &&
		    row->versions[i].own_time < window_at(zone, PERIOD_DAY, kept->own_time).start)
			*--kept = row->versions[i];
	row->version_count = (int) (end - kept);
	memmove(row->versions, kept, row->version_count * sizeof(RowVersion));
}

static void
add_version(Row *row, const RowVersion *version, const RowChange *change, const Zone *zone)
{
	int place = row->version_count;

	if (!change->is_read_again)
		forget_offsets_if_rewound(row, change);
	for (; place > 0 && !is_earlier(&row->versions[place - 1], version, change); place--)
		row->versions[place] = row->versions[place - 1];
	row->versions[place] = *version;
	row->version_count++;
	drop_unreachable_versions(row, zone);
}

static void
set_version(Row *row, const RowChange *change, const Zone *zone)
{
	row->first_time = row->exists ? Min(row->first_time, change->record_time) : change->record_time;
	row->exists = true;
	row->from_table = change->from_table;
	row->has_alias = change->has_alias;
	row->alias = change->alias;
	row->source_id = change->source_id;
	row->reading = change->reading;

	/* A replay reads a table again, so its rows need no earlier versions. */
	if (!row->from_table)
		add_version(row, &change->version, change, zone);
	else if (row->version_count == 0 || !text_equal(row_events(row), change->version.events))
	{
		row->versions[0] = change->version;
		row->version_count = 1;
	}
}

static void
add_tombstone(Row *row, const RowChange *change, const Zone *zone)
{
	RowVersion tombstone = change->version;

	if (!order_keys_equal(row->has_alias ? &row->alias : &change->key, &change->alias))
		return;
	for (int i = 0; i < row->version_count; i++)
		if (was_read_before(&row->versions[i], change))
		{
			tombstone.has_number = row->versions[i].has_number;
			tombstone.number = row->versions[i].number;
		}
	tombstone.is_tombstone = true;
	add_version(row, &tombstone, change, zone);
}

/* The row itself stays, so that it has its first time when its versions are read again. */
static void
forget_versions_from(Row *row, TimestampTz since)
{
	int kept = 0;

	for (int i = 0; i < row->version_count; i++)
		if (row->versions[i].own_time < since)
			row->versions[kept++] = row->versions[i];
	row->version_count = kept;
}

void
row_apply(Row *row, const RowChange *change, const Zone *zone)
{
	if (!row->exists && (change->action != ROW_SET || change->only_if_known))
		return;
	switch (change->action)
	{
		case ROW_SET:
			set_version(row, change, zone);
			break;
		case ROW_DELETE:
			if (row->from_table)
				row_clear(row);
			else
				add_tombstone(row, change, zone);
			break;
		case ROW_KEEP:
			row->reading = change->reading;
			break;
		case ROW_SWEEP:
			if (row->reading == change->reading)
				row_clear(row);
			break;
		case ROW_REWIND:
			forget_versions_from(row, change->version.own_time);
			break;
	}
}

static void
append_version(ByteBuffer *buffer, const Row *row, const RowVersion *version)
{
	buffer_add_number(buffer,
	                  version->has_number * HAS_NUMBER | version->is_tombstone * IS_TOMBSTONE);
	buffer_add_signed(buffer, (int128) version->own_time - row->first_time);
	if (!row->from_table)
	{
		buffer_add_number(buffer, (uint32) version->partition);
		buffer_add_signed(buffer, version->offset);
	}
	if (version->has_number)
		buffer_add_signed(buffer, version->number);
	buffer_add_text(buffer, version->events);
}

static RowVersion
next_version(Unpacker *from, const Row *row)
{
	int flags = (int) unpack_number(from);
	RowVersion version = {.has_number = (flags & HAS_NUMBER) != 0,
	                      .is_tombstone = (flags & IS_TOMBSTONE) != 0,
	                      .own_time = (TimestampTz) (row->first_time + unpack_signed(from))};

	if (!row->from_table)
	{
		version.partition = (int32) unpack_number(from);
		version.offset = (int64) unpack_signed(from);
	}
	if (version.has_number)
		version.number = unpack_signed(from);
	version.events = unpack_text(from);
	return version;
}

void
row_append(ByteBuffer *buffer, const Row *row)
{
	Assert(row->exists);
	buffer_add_number(buffer, row->from_table * FROM_TABLE | row->has_alias * HAS_ALIAS);
	buffer_add_number(buffer, row->source_id);
	buffer_add_signed(buffer, row->first_time);
	if (row->from_table)
		buffer_add_number(buffer, row->reading);
	if (row->has_alias)
		buffer_add(buffer, &row->alias, sizeof(OrderKey));
	for (int i = 0; i < row->version_count; i++)
		append_version(buffer, row, &row->versions[i]);
}

void
row_unpack(Text body, Row *row)
{
	Unpacker from = entries_open(body);
	int flags = (int) unpack_number(&from);

	row_clear(row);
	row->exists = true;
	row->from_table = (flags & FROM_TABLE) != 0;
	row->has_alias = (flags & HAS_ALIAS) != 0;
	row->source_id = (int32) unpack_number(&from);
	row->first_time = (TimestampTz) unpack_signed(&from);
	if (row->from_table)
		row->reading = (uint32) unpack_number(&from);
	if (row->has_alias)
		memcpy(&row->alias, unpack_bytes(&from, sizeof(OrderKey)).data, sizeof(OrderKey));
	while (from.next != from.end)
	{
		if (row->version_count == MAX_ROW_VERSIONS)
			unpack_fail(&from);
		row->versions[row->version_count++] = next_version(&from, row);
	}
}
