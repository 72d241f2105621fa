import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.Json;
import java.io.FileReader;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/** Sends Debezium's records to Kafka, as Kafka Connect would. Takes a properties file and brokers. */
public class Follow {
    public static void main(String[] arguments) throws Exception {
        var properties = new Properties();
        properties.load(new FileReader(arguments[0]));
        var kafka = new KafkaProducer<>(
                Map.of("bootstrap.servers", arguments[1]), new StringSerializer(), new StringSerializer());
        DebeziumEngine.create(Json.class)
                .using(properties)
                .using((succeeded, message, error) -> {
                    System.err.println(message + ": " + error);
                    Runtime.getRuntime().halt(1);
                })
                .notifying(change ->
                        kafka.send(new ProducerRecord<>(change.destination(), change.key(), change.value())))
                .build()
                .run();
    }
}
