/*
 * Keeps snapshots in files, one for each window. They are in the temporary directory, under the
 * prefix that PostgreSQL removes at start-up and leaves out of base backups.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file_utils.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "utils/guc.h"

#include "common/storage/query.h"
#include "extension/read/snapshot.h"

#define TEMPORARY_DIRECTORY "base/" PG_TEMP_FILES_DIR
#define DIRECTORY TEMPORARY_DIRECTORY "/" PG_TEMP_FILE_PREFIX ".ranking"
#define MAX_FILES 128
#define MAX_TOTAL_BYTES (INT64CONST(2) << 30)

typedef struct MappedSnapshot
{
	WindowSnapshot snapshot;
	MemoryContextCallback release;
	char *start;
	Size bytes;
} MappedSnapshot;

typedef struct SavedFile
{
	char *path;
	struct stat status;
} SavedFile;

/*
 * Board ids start again if the extension is dropped and created, so the path also has the OID of
 * ranking._board.
 */
static char *
path_of(RankingId ranking)
{
	return psprintf(DIRECTORY "/%u.%u.%d.%d.%s." INT64_FORMAT "." UINT64_FORMAT, MyDatabaseId,
	                extension_table("_board"), ranking.list->board->id, ranking.list->id,
	                period_name(ranking.window.period), ranking.window.start / USECS_PER_SEC,
	                named_audience_hash(ranking.list));
}

static void
unmap(void *argument)
{
	MappedSnapshot *mapping = argument;

	munmap(mapping->start, mapping->bytes);
}

static bool
locate_sections(MappedSnapshot *mapping)
{
	WindowSnapshot *snapshot = &mapping->snapshot;
	Size offset = sizeof(SnapshotHeader);

	memcpy(&snapshot->header, mapping->start, sizeof(SnapshotHeader));
	for (int i = 0; i < SECTION_COUNT; i++)
	{
		if (offset > mapping->bytes || snapshot->header.bytes[i] > mapping->bytes)
			return false;
		snapshot->sections[i] = mapping->start + offset;
		offset += TYPEALIGN(sizeof(uint64), snapshot->header.bytes[i]);
	}
	return offset == mapping->bytes;
}

const WindowSnapshot *
snapshot_map(RankingId ranking)
{
	MappedSnapshot *mapping = palloc(sizeof(MappedSnapshot));
	int file = OpenTransientFile(path_of(ranking), O_RDONLY);
	struct stat status;

	if (file < 0)
		return NULL;
	mapping->start = MAP_FAILED;
	if (fstat(file, &status) == 0 && status.st_size >= (off_t) sizeof(SnapshotHeader))
		mapping->start = mmap(NULL, status.st_size, PROT_READ, MAP_SHARED, file, 0);
	CloseTransientFile(file);
	if (mapping->start == MAP_FAILED)
		return NULL;

	mapping->bytes = status.st_size;
	mapping->release = (MemoryContextCallback){.func = unmap, .arg = mapping};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &mapping->release);
	return locate_sections(mapping) ? &mapping->snapshot : NULL;
}

static int
newest_first(const ListCell *a, const ListCell *b)
{
	time_t first = ((const SavedFile *) lfirst(a))->status.st_mtime;
	time_t second = ((const SavedFile *) lfirst(b))->status.st_mtime;

	return (first < second) - (first > second);
}

/*
 * Makes room for one more file, and leaves at most so many bytes. A backend that has mapped a
 * removed file can go on reading it.
 */
static void
remove_oldest(int64 bytes_to_keep)
{
	DIR *directory = AllocateDir(DIRECTORY);
	const struct dirent *entry;
	List *files = NIL;
	ListCell *cell;
	int64 bytes = 0;

	while ((entry = ReadDirExtended(directory, DIRECTORY, LOG)) != NULL)
	{
		SavedFile *file = palloc(sizeof(SavedFile));

		file->path = psprintf(DIRECTORY "/%s", entry->d_name);
		if (stat(file->path, &file->status) == 0 && S_ISREG(file->status.st_mode))
			files = lappend(files, file);
	}
	FreeDir(directory);

	list_sort(files, newest_first);
	foreach (cell, files)
	{
		const SavedFile *file = lfirst(cell);

		bytes += file->status.st_size;
		if (foreach_current_index(cell) + 1 >= MAX_FILES || bytes > bytes_to_keep)
			unlink(file->path);
	}
}

static bool
write_file(const char *path, const WindowSnapshot *snapshot)
{
	static const char padding[sizeof(uint64)];
	FILE *file = AllocateFile(path, PG_BINARY_W);

	if (file == NULL)
		return false;

	bool written = fwrite(&snapshot->header, sizeof(SnapshotHeader), 1, file) == 1;

	for (int i = 0; written && i < SECTION_COUNT; i++)
	{
		Size bytes = snapshot->header.bytes[i];
		Size gap = TYPEALIGN(sizeof(uint64), bytes) - bytes;

		written = fwrite(snapshot->sections[i], 1, bytes, file) == bytes &&
		          fwrite(padding, 1, gap, file) == gap;
	}
	return FreeFile(file) == 0 && written;
}

static int64
file_size(const WindowSnapshot *snapshot)
{
	uint64 bytes = sizeof(SnapshotHeader);

	for (int i = 0; i < SECTION_COUNT; i++)
		bytes += TYPEALIGN(sizeof(uint64), snapshot->header.bytes[i]);
	return (int64) bytes;
}

/* The caller has its answer in memory, so a lack of space is no reason to fail the query. */
bool
snapshot_save(RankingId ranking, const WindowSnapshot *snapshot)
{
	char *path = path_of(ranking);
	char *draft = psprintf("%s.draft", path);
	int64 limit = temp_file_limit < 0 ? PG_INT64_MAX : temp_file_limit * INT64CONST(1024);
	int64 bytes = file_size(snapshot);

	if (bytes > limit)
		return false;
	(void) MakePGDirectory(TEMPORARY_DIRECTORY);
	(void) MakePGDirectory(DIRECTORY);
	remove_oldest(Min(limit, MAX_TOTAL_BYTES) - bytes);
	if (write_file(draft, snapshot) && rename(draft, path) == 0)
		return true;
	ereport(LOG, errcode_for_file_access(), errmsg("could not write file \"%s\": %m", draft),
	        errdetail("Until this is mended, each transaction computes the ranking for itself."));
	unlink(draft);
	return false;
}
