/* Decides whether a partition's log is still the one that was read. */
#include "postgres.h"

#include "common/kafka/log_check.h"

/* Returns what proves that the log was replaced, or NULL if nothing does. */
static const char *
find_contradiction(const LogEvidence *log)
{
	const Fetched *fetched = &log->fetched;

	if (log->is_missing)
		return "the topic no longer has it";
	if (*log->stored_topic_id && *log->topic_id && strcmp(log->stored_topic_id, log->topic_id) != 0)
		return "the topic's id has changed";
	if (log->high < log->next_offset ||
	    (fetched->outcome == FETCHED_END && fetched->offset < log->next_offset))
		return "it ends before the offset already read";

	/* The log that was read had no record between last_offset and next_offset. */
	if (fetched->outcome == FETCHED_RECORD &&
	    (fetched->offset == log->last_offset ? fetched->fingerprint != log->last_fingerprint
	                                         : fetched->offset < log->next_offset))
		return "the record last read has changed";
	return NULL;
}

LogVerdict
log_check(const LogEvidence *log, const char **reason)
{
	FetchOutcome outcome = log->fetched.outcome;
	bool last_is_retained = log->last_offset >= log->low;

	*reason = find_contradiction(log);
	if (*reason != NULL)
		return LOG_REPLACED;
	if (last_is_retained && outcome == FETCHED_NOTHING)
		return LOG_NEEDS_RECORD;

	/* Offset 0 is the start of any log, so nothing can be skipped or repeated from there. */
	if (log->next_offset == 0 ||
	    (outcome == FETCHED_RECORD && log->fetched.offset == log->last_offset))
		return LOG_SAME;

	if (log->stopped)
		*reason = "an earlier check found so";
	else if (!last_is_retained || outcome == FETCHED_DAMAGE ||
	         log->compaction == COMPACTION_POSSIBLE)
		return LOG_PRESUMED_SAME;
	else if (log->compaction == COMPACTION_NOT_ASKED)
		return LOG_NEEDS_POLICY;
	else
		*reason = "the record last read is gone";
	return LOG_REPLACED;
}
