import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.math.BigDecimal;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import org.apache.kafka.connect.data.*;
import org.apache.kafka.connect.json.JsonConverter;

/** Connect's own JsonConverter, a record to a line: `write` as a source does, `read` as a sink. */
public class Converter {
    static final PrintStream OUT = new PrintStream(System.out, true, StandardCharsets.UTF_8);
    static final Schema PORT = SchemaBuilder.struct()
        .field("name", Schema.STRING_SCHEMA).field("fee", Decimal.schema(1)).optional().build();
    static final Schema PARCEL = SchemaBuilder.struct()
        .field("id", Decimal.schema(0))
        .field("price", Decimal.schema(2))
        .field("day", Date.SCHEMA)
        .field("hour", Time.SCHEMA)
        .field("sent", Timestamp.SCHEMA)
        .field("port", PORT)
        .field("tolls", SchemaBuilder.map(Schema.INT32_SCHEMA, Decimal.schema(2)).build())
        .field("tags", SchemaBuilder.array(Schema.STRING_SCHEMA).build())
        .field("label", Schema.OPTIONAL_STRING_SCHEMA)
        .build();

    public static void main(String[] arguments) throws Exception {
        if (arguments[0].equals("write")) {
            write("BASE64");
            write("NUMERIC");
        } else {
            read();
        }
    }

    static void write(String decimalFormat) {
        Struct parcel = new Struct(PARCEL)
            .put("id", new BigDecimal("9007199254740993"))
            .put("price", new BigDecimal("-12.50"))
            .put("day", new java.util.Date(1714521600000L))
            .put("hour", new java.util.Date(49500000L))
            .put("sent", new java.util.Date(1714571100250L))
            .put("port", new Struct(PORT).put("name", "Malm\u00f6").put("fee", new BigDecimal("0.5")))
            .put("tolls", Map.of(7, new BigDecimal("1.25")))
            .put("tags", List.of("fragile"));
        print(converter("decimal.format", decimalFormat).fromConnectData("in", PARCEL, parcel));
    }

    /** Prints each record again without its schema, once Connect has held it against that. */
    static void read() throws Exception {
        JsonConverter reader = converter("schemas.enable", "true");
        JsonConverter writer = converter("schemas.enable", "false");
        var lines = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = lines.readLine()) != null; ) {
            SchemaAndValue record = reader.toConnectData("out", line.getBytes(StandardCharsets.UTF_8));
            ConnectSchema.validateValue(record.schema(), (Struct) record.value());
            print(writer.fromConnectData("out", record.schema(), record.value()));
        }
    }

    static JsonConverter converter(String property, String value) {
        JsonConverter converter = new JsonConverter();
        converter.configure(Map.of(property, value), false);
        return converter;
    }

    static void print(byte[] json) {
        OUT.println(new String(json, StandardCharsets.UTF_8));
    }
}
