/* Asks Kafka for a topic's id, partitions and offsets. */
#include "postgres.h"

#include "common/kafka/metadata.h"

#define TOPIC_IDS_VERSION 0x02030000

static Question
question_for(const TopicMetadata *metadata, int partition)
{
	return partition < metadata->question_count ? metadata->questions[partition]
	                                            : (Question){metadata->time_ms, NOT_ASKED};
}

typedef enum Bound
{
	BOUND_LOW,
	BOUND_HIGH,
	BOUND_TIME /* is asked for last, so that a record that arrives meanwhile is not skipped */
} Bound;

static void
note_bound(PartitionBounds *bounds, Bound bound, int64 offset)
{
	if (bound == BOUND_LOW)
		bounds->low = bounds->at_time = offset;
	else if (bound == BOUND_HIGH)
		bounds->high = offset;
	else
		bounds->at_time = offset < 0 ? bounds->high : offset;
}

/* Asks one leader at a time, because a request to several fails if any of them is down. */
static void
ask_leader(rd_kafka_t *client, TopicMetadata *metadata, const rd_kafka_metadata_topic_t *topic,
           int32 leader, Bound bound)
{
	rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);

	for (int i = 0; i < topic->partition_cnt; i++)
	{
		int32 id = topic->partitions[i].id;
		int64 asked[] = {RD_KAFKA_OFFSET_BEGINNING, RD_KAFKA_OFFSET_END,
		                 question_for(metadata, id).time_ms};

		if (topic->partitions[i].leader == leader && !metadata->partitions[id].error &&
		    (bound != BOUND_TIME || asked[bound] != NOT_ASKED))
			rd_kafka_topic_partition_list_add(list, topic->topic, id)->offset = asked[bound];
	}

	rd_kafka_resp_err_t error = list->cnt > 0
	                                ? rd_kafka_offsets_for_times(client, list, METADATA_TIMEOUT_MS)
	                                : RD_KAFKA_RESP_ERR_NO_ERROR;

	for (int i = 0; i < list->cnt; i++)
	{
		PartitionBounds *bounds = &metadata->partitions[list->elems[i].partition];

		bounds->error = error ? error : list->elems[i].err;
		if (!bounds->error && bound != BOUND_TIME && list->elems[i].offset < 0)
			bounds->error = RD_KAFKA_RESP_ERR_OFFSET_NOT_AVAILABLE;
		note_bound(bounds, bound, list->elems[i].offset);
	}
	rd_kafka_topic_partition_list_destroy(list);
}

static bool
is_first_of_leader(const rd_kafka_metadata_topic_t *topic, int index)
{
	for (int i = 0; i < index; i++)
		if (topic->partitions[i].leader == topic->partitions[index].leader)
			return false;
	return true;
}

static rd_kafka_resp_err_t
find_bounds(rd_kafka_t *client, TopicMetadata *metadata, const rd_kafka_metadata_topic_t *topic)
{
	if (topic->partition_cnt == 0)
		return RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
	for (int i = 0; i < topic->partition_cnt; i++)
		if (topic->partitions[i].id < 0 || topic->partitions[i].id >= topic->partition_cnt)
			return RD_KAFKA_RESP_ERR__BAD_MSG;

	metadata->partitions = calloc(topic->partition_cnt, sizeof(PartitionBounds));
	if (metadata->partitions == NULL)
		return RD_KAFKA_RESP_ERR__CRIT_SYS_RESOURCE;
	metadata->partition_count = topic->partition_cnt;

	for (int i = 0; i < topic->partition_cnt; i++)
	{
		const rd_kafka_metadata_partition_t *partition = &topic->partitions[i];

		if (partition->leader < 0)
			metadata->partitions[partition->id].error = RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
		else if (is_first_of_leader(topic, i))
			for (Bound bound = BOUND_LOW; bound <= BOUND_TIME; bound++)
				ask_leader(client, metadata, topic, partition->leader, bound);
	}
	return RD_KAFKA_RESP_ERR_NO_ERROR;
}

Fetched
fetched_from_message(const rd_kafka_message_t *message)
{
	if (!message->err)
		return (Fetched){FETCHED_RECORD, message->offset, kafka_fingerprint(message)};
	Assert(message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF || kafka_is_damage(message->err));
	return (Fetched){kafka_is_damage(message->err) ? FETCHED_DAMAGE : FETCHED_END, message->offset};
}

static void
find_record(TopicMetadata *metadata, int32 partition)
{
	rd_kafka_topic_t *topic = metadata->topic;
	int64 offset = question_for(metadata, partition).offset;
	PartitionBounds *bounds = &metadata->partitions[partition];

	if (bounds->error || offset < bounds->low || offset >= bounds->high)
		return;
	if (rd_kafka_consume_start(topic, partition, offset) != 0)
	{
		bounds->error = rd_kafka_last_error();
		return;
	}

	rd_kafka_message_t *record =
		rd_kafka_consume(topic, partition, METADATA_TIMEOUT_MS + 2 * metadata->fetch_wait_ms);

	if (record == NULL)
		bounds->error = RD_KAFKA_RESP_ERR__TIMED_OUT;
	else
	{
		if (!record->err || record->err == RD_KAFKA_RESP_ERR__PARTITION_EOF ||
		    kafka_is_damage(record->err))
			bounds->fetched = fetched_from_message(record);
		else
			bounds->error = record->err;
		rd_kafka_message_destroy(record);
	}
	rd_kafka_consume_stop(topic, partition);
}

static bool
policy_may_compact(rd_kafka_event_t *event)
{
	size_t count = 0;
	const rd_kafka_ConfigResource_t **resources = rd_kafka_DescribeConfigs_result_resources(
		rd_kafka_event_DescribeConfigs_result(event), &count);
	const rd_kafka_ConfigEntry_t **entries =
		count > 0 ? rd_kafka_ConfigResource_configs(resources[0], &count) : NULL;

	for (size_t i = 0; entries != NULL && i < count; i++)
	{
		const char *value = rd_kafka_ConfigEntry_value(entries[i]);

		if (strcmp(rd_kafka_ConfigEntry_name(entries[i]), "cleanup.policy") == 0)
			return value == NULL || strstr(value, "compact") != NULL;
	}
	return true;
}

static bool
may_compact(rd_kafka_t *client, const char *topic)
{
	rd_kafka_queue_t *queue = rd_kafka_queue_new(client);
	rd_kafka_ConfigResource_t *resource =
		rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic);

	rd_kafka_DescribeConfigs(client, &resource, 1, NULL, queue);

	rd_kafka_event_t *event = rd_kafka_queue_poll(queue, METADATA_TIMEOUT_MS);
	bool result = event == NULL || rd_kafka_event_error(event) || policy_may_compact(event);

	rd_kafka_event_destroy(event);
	rd_kafka_ConfigResource_destroy(resource);
	rd_kafka_queue_destroy(queue);
	return result;
}

#if RD_KAFKA_VERSION >= TOPIC_IDS_VERSION
static rd_kafka_resp_err_t
read_topic_id(rd_kafka_event_t *event, char topic_id[TOPIC_ID_BYTES])
{
	if (event == NULL || rd_kafka_event_error(event))
		return event == NULL ? RD_KAFKA_RESP_ERR__TIMED_OUT : rd_kafka_event_error(event);

	size_t count = 0;
	const rd_kafka_TopicDescription_t **topics =
		rd_kafka_DescribeTopics_result_topics(rd_kafka_event_DescribeTopics_result(event), &count);

	if (count != 1)
		return RD_KAFKA_RESP_ERR__BAD_MSG;
	if (rd_kafka_TopicDescription_error(topics[0]) != NULL)
		return rd_kafka_error_code(rd_kafka_TopicDescription_error(topics[0]));

	const rd_kafka_Uuid_t *id = rd_kafka_TopicDescription_topic_id(topics[0]);

	/* A broker that has no topic ids gives zero. */
	if (rd_kafka_Uuid_most_significant_bits(id) == 0 &&
	    rd_kafka_Uuid_least_significant_bits(id) == 0)
		return RD_KAFKA_RESP_ERR_NO_ERROR;
	if (rd_kafka_Uuid_base64str(id) == NULL)
		return RD_KAFKA_RESP_ERR__CRIT_SYS_RESOURCE;

	/* Kafka's own tools use the alphabet that is safe in URLs. */
	strlcpy(topic_id, rd_kafka_Uuid_base64str(id), TOPIC_ID_BYTES);
	for (char *at = topic_id; (at = strpbrk(at, "+/")) != NULL;)
		*at = *at == '+' ? '-' : '_';
	return RD_KAFKA_RESP_ERR_NO_ERROR;
}

/* Asks the broker that has just answered, because the default one, the controller, may be down. */
static rd_kafka_resp_err_t
find_topic_id(rd_kafka_t *client, TopicMetadata *metadata, int32 broker)
{
	const char *name = rd_kafka_topic_name(metadata->topic);
	rd_kafka_TopicCollection_t *topics = rd_kafka_TopicCollection_of_topic_names(&name, 1);
	rd_kafka_queue_t *queue = rd_kafka_queue_new(client);
	rd_kafka_AdminOptions_t *options =
		rd_kafka_AdminOptions_new(client, RD_KAFKA_ADMIN_OP_DESCRIBETOPICS);

	/* A bootstrap server has no id yet. */
	if (broker >= 0)
		rd_kafka_AdminOptions_set_broker(options, broker, NULL, 0);
	rd_kafka_DescribeTopics(client, topics, options, queue);

	rd_kafka_event_t *event = rd_kafka_queue_poll(queue, METADATA_TIMEOUT_MS);
	rd_kafka_resp_err_t error = read_topic_id(event, metadata->topic_id);

	rd_kafka_event_destroy(event);
	rd_kafka_AdminOptions_destroy(options);
	rd_kafka_queue_destroy(queue);
	rd_kafka_TopicCollection_destroy(topics);
	return error;
}
#else
static rd_kafka_resp_err_t
find_topic_id(rd_kafka_t *client, TopicMetadata *metadata, int32 broker)
{
	return RD_KAFKA_RESP_ERR_NO_ERROR;
}
#endif

/* The id is asked for first, so that a new topic's id never comes with the old one's offsets. */
static rd_kafka_resp_err_t
follow_listing(rd_kafka_t *client, TopicMetadata *metadata, const rd_kafka_metadata_t *listing)
{
	if (listing->topic_cnt != 1)
		return RD_KAFKA_RESP_ERR__BAD_MSG;
	if (listing->topics->err)
		return listing->topics->err;

	rd_kafka_resp_err_t error = find_topic_id(client, metadata, listing->orig_broker_id);

	return error ? error : find_bounds(client, metadata, listing->topics);
}

void
metadata_fetch(rd_kafka_t *client, TopicMetadata *metadata, int timeout_ms)
{
	const rd_kafka_metadata_t *listing;

	free(metadata->partitions);
	metadata->partitions = NULL;
	metadata->partition_count = 0;
	metadata->topic_id[0] = '\0';

	metadata->error = rd_kafka_metadata(client, false, metadata->topic, &listing, timeout_ms);
	if (metadata->error)
		return;
	metadata->error = follow_listing(client, metadata, listing);
	rd_kafka_metadata_destroy(listing);

	for (int id = 0; id < metadata->partition_count; id++)
		find_record(metadata, id);
	if (metadata->ask_policy && !metadata->error)
		metadata->may_compact = may_compact(client, rd_kafka_topic_name(metadata->topic));
}

void
metadata_add_evidence(const TopicMetadata *metadata, int partition, LogEvidence *evidence)
{
	evidence->topic_id = metadata->topic_id;
	evidence->is_missing = partition >= metadata->partition_count;
	if (evidence->is_missing)
		return;

	const PartitionBounds *bounds = &metadata->partitions[partition];

	Assert(!bounds->error);
	evidence->low = bounds->low;
	evidence->high = bounds->high;
	if (metadata->ask_policy)
		evidence->compaction = metadata->may_compact ? COMPACTION_POSSIBLE : COMPACTION_OFF;
	if (bounds->fetched.outcome == FETCHED_NOTHING)
		return;

	/* Another record before next_offset proves nothing, as its transaction may have aborted. */
	evidence->fetched = bounds->fetched;
	if (bounds->fetched.outcome == FETCHED_RECORD &&
	    bounds->fetched.offset != evidence->last_offset)
		evidence->fetched.offset = Max(bounds->fetched.offset, evidence->next_offset);
}
