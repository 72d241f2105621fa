/* Reports packed values that can't be read. */
#include "postgres.h"

#include "common/base/packing.h"

void
unpack_fail(const Unpacker *unpacker)
{
	ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
	        errmsg("stored %s are damaged", unpacker->contents));
}

Unpacker
unpack_begin(Text packed, int version, const char *contents)
{
	const uint8 *bytes = (const uint8 *) packed.data;
	Unpacker unpacker = {bytes, bytes + packed.length, contents};
	int found = (uint8) *unpack_bytes(&unpacker, 1).data;

	if (found != version)
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
		        errmsg("stored %s have unknown format version %d", contents, found));
	return unpacker;
}
