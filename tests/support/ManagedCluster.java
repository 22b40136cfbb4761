import java.nio.charset.StandardCharsets;
import java.util.*;
import javax.security.auth.callback.Callback;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallback;
import org.apache.kafka.common.security.oauthbearer.internals.secured.BasicOAuthBearerToken;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Plug-ins that make a broker behave as the managed ones do. */
public class ManagedCluster {
    /** Confluent Cloud's limits on a topic's settings. */
    public static class Limits implements CreateTopicPolicy {
        static final Map<String, long[]> RANGES = Map.of(
            "segment.bytes", new long[] {52_428_800, 1_073_741_824},
            "segment.ms", new long[] {600_000, Long.MAX_VALUE},
            "max.message.bytes", new long[] {0, 8_388_608},
            "min.insync.replicas", new long[] {1, 2},
            "max.compaction.lag.ms", new long[] {21_600_000, Long.MAX_VALUE},
            "delete.retention.ms", new long[] {0, 60_566_400_000L});
        static final Set<String> FREE = Set.of(
            "cleanup.policy", "retention.ms", "retention.bytes", "min.compaction.lag.ms",
            "message.timestamp.type");

        /** All that MSK Serverless lets one set. They hold for a topic with that word in its name. */
        static final Set<String> SERVERLESS = Set.of(
            "cleanup.policy", "compression.type", "max.message.bytes", "retention.ms", "retention.bytes",
            "message.timestamp.type", "message.timestamp.difference.max.ms");

        public void validate(RequestMetadata request) {
            if (request.topic().startsWith("__")) return;
            if (request.topic().contains("serverless") && !SERVERLESS.containsAll(request.configs().keySet())) {
                throw new PolicyViolationException("A setting cannot be changed on this cluster");
            }
            request.configs().forEach((name, value) -> {
                long[] range = RANGES.get(name);
                boolean allowed = range == null
                    ? FREE.contains(name)
                    : range[0] <= Long.parseLong(value) && Long.parseLong(value) <= range[1];
                if (!allowed) throw new PolicyViolationException(name + "=" + value + " is not allowed");
            });
        }

        public void configure(Map<String, ?> configs) {}

        public void close() {}
    }

    /** Takes MSK's kind of token, a presigned URL, from one key and region until it expires. */
    public static class Iam implements AuthenticateCallbackHandler {
        public void handle(Callback[] callbacks) {
            if (!(callbacks[0] instanceof OAuthBearerValidatorCallback callback)) return;
            String token = callback.tokenValue();
            String url = new String(Base64.getUrlDecoder().decode(token), StandardCharsets.UTF_8);
            var query = new HashMap<String, String>();
            for (String pair : java.net.URI.create(url).getQuery().split("&")) {
                query.put(pair.split("=")[0], pair.split("=", 2)[1]);
            }
            var format = java.time.format.DateTimeFormatter.ofPattern("yyyyMMdd'T'HHmmssX");
            long signed = java.time.OffsetDateTime.parse(query.get("X-Amz-Date"), format).toEpochSecond();
            long expires = 1000 * (signed + Long.parseLong(query.get("X-Amz-Expires")));
            if (query.get("Action").equals("kafka-cluster:Connect")
                    && query.get("X-Amz-Credential").matches("MADEUPKEY/\\d+/eu-north-1/kafka-cluster/.*")
                    && expires > System.currentTimeMillis()) {
                callback.token(new BasicOAuthBearerToken(token, Set.of(), expires, "role", 1000 * signed));
            } else {
                callback.error(expires > System.currentTimeMillis() ? "invalid_token" : "expired", null, null);
            }
        }

        public void configure(Map<String, ?> configs, String mechanism, List<AppConfigurationEntry> jaas) {}

        public void close() {}
    }
}
