/* Writes and checks the version byte of a packed value, and reports a damaged one. */
#include "postgres.h"

#include "access/htup_details.h"

#include "common/base/packing.h"

bytea *
pack_versioned(int version, Text bytes)
{
	bytea *packed = palloc(VARHDRSZ + 1 + bytes.length);

	SET_VARSIZE(packed, VARHDRSZ + 1 + bytes.length);
	VARDATA(packed)[0] = (char) version;
	if (bytes.length > 0)
		memcpy(VARDATA(packed) + 1, bytes.data, bytes.length);
	return packed;
}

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
