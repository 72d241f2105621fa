/* Asks Kafka for a topic's partitions and offsets. These calls block, and call no PostgreSQL code.
 */
#include "postgres.h"

#include "common/kafka/metadata.h"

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
	BOUND_TIME /* last, so that a record that arrives meanwhile is not passed over */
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

/* One request to one leader, as a request to several fails whole if any of them is down. */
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
	if (topic->err || topic->partition_cnt == 0)
		return topic->err ? topic->err : RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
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

static void
find_record(rd_kafka_topic_t *topic, int32 partition, int64 offset, PartitionBounds *bounds)
{
	if (bounds->error || offset < bounds->low || offset >= bounds->high)
		return;
	if (rd_kafka_consume_start(topic, partition, offset) != 0)
	{
		bounds->error = rd_kafka_last_error();
		return;
	}

	rd_kafka_message_t *record = rd_kafka_consume(topic, partition, METADATA_TIMEOUT_MS);

	if (record == NULL)
		bounds->error = RD_KAFKA_RESP_ERR__TIMED_OUT;
	else
	{
		if (record->err != RD_KAFKA_RESP_ERR__PARTITION_EOF)
			bounds->error = record->err;
		bounds->has_record = !record->err && record->offset == offset;
		bounds->fingerprint = kafka_fingerprint(record);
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

void
metadata_fetch(rd_kafka_t *client, TopicMetadata *metadata, int timeout_ms)
{
	const rd_kafka_metadata_t *listing;

	free(metadata->partitions);
	metadata->partitions = NULL;
	metadata->partition_count = 0;

	metadata->error = rd_kafka_metadata(client, false, metadata->topic, &listing, timeout_ms);
	if (metadata->error)
		return;
	metadata->error = listing->topic_cnt == 1 ? find_bounds(client, metadata, listing->topics)
	                                          : RD_KAFKA_RESP_ERR__BAD_MSG;
	rd_kafka_metadata_destroy(listing);

	for (int id = 0; id < metadata->partition_count; id++)
		find_record(metadata->topic, id, question_for(metadata, id).offset,
		            &metadata->partitions[id]);
	if (metadata->ask_policy && !metadata->error)
		metadata->may_compact = may_compact(client, rd_kafka_topic_name(metadata->topic));
}
