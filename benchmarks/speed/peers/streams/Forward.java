import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

/** Kafka Streams, exactly-once, storing each envelope in RocksDB and forwarding it. */
public class Forward extends ContextualProcessor<String, byte[], String, byte[]> {
    private static final ObjectMapper JSON = new ObjectMapper();

    @Override
    public void process(Record<String, byte[]> record) {
        KeyValueStore<String, byte[]> envelopes = context().getStateStore("envelopes");
        try {
            String candidateId = JSON.readTree(record.value()).get("candidateId").asText();
            envelopes.put(record.key() + "/" + candidateId, record.value());
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
        context().forward(record);
    }

    public static void main(String[] arguments) {
        String prefix = arguments[1];
        var store = Stores.persistentKeyValueStore("envelopes");
        Topology topology = new Topology()
            .addSource("in", prefix + "in")
            .addProcessor("forward", Forward::new, "in")
            .addStateStore(Stores.keyValueStoreBuilder(store, Serdes.String(), Serdes.ByteArray()), "forward")
            .addSink("out", prefix + "out", "forward");

        Properties settings = new Properties();
        settings.put(StreamsConfig.BOOTSTRAP_SERVERS_CONFIG, arguments[0]);
        settings.put(StreamsConfig.APPLICATION_ID_CONFIG, prefix + "streams");
        settings.put(StreamsConfig.PROCESSING_GUARANTEE_CONFIG, StreamsConfig.EXACTLY_ONCE_V2);
        settings.put(StreamsConfig.DEFAULT_KEY_SERDE_CLASS_CONFIG, Serdes.StringSerde.class);
        settings.put(StreamsConfig.DEFAULT_VALUE_SERDE_CLASS_CONFIG, Serdes.ByteArraySerde.class);
        settings.put(StreamsConfig.STATE_DIR_CONFIG, "state");
        settings.put(StreamsConfig.producerPrefix("batch.size"), 200_000);
        new KafkaStreams(topology, settings).start();
    }
}
