import java.time.Duration;
import java.util.Map;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.kstream.JoinWindows;
import org.apache.kafka.streams.kstream.KStream;

/** Kafka Streams' windowed left join, by key. It decodes nothing and has no model. */
public class LeftJoin {
  public static void main(String[] arguments) throws Exception {
    String brokers = arguments[0], name = arguments[3], folder = arguments[5];
    Duration wait = Duration.ofMillis(Long.parseLong(arguments[4]));

    StreamsBuilder builder = new StreamsBuilder();
    KStream<String, String> records = builder.stream(arguments[1]);
    KStream<String, String> labels = builder.stream(arguments[2]);
    records
        .leftJoin(
            labels,
            (record, label) -> "{\"record\":" + record + ",\"late\":" + label + "}",
            JoinWindows.ofTimeDifferenceAndGrace(Duration.ZERO, wait).after(wait))
        .to(name + ".joined");

    Map<String, Object> settings =
        Map.of(
            "application.id", name,
            "bootstrap.servers", brokers,
            "state.dir", folder,
            "processing.guarantee", "exactly_once_v2",
            "default.key.serde", Serdes.StringSerde.class,
            "default.value.serde", Serdes.StringSerde.class);
    new KafkaStreams(builder.build(), new StreamsConfig(settings)).start();
    Thread.currentThread().join();
  }
}
