import static java.util.concurrent.CompletableFuture.completedFuture;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.Base64;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.pulsar.client.api.*;

/** Makes the calls that it reads, as puppet_test.go describes. Apart from longer timeouts, the client has its defaults. */
public final class Main {
    private static final CompletableFuture<?> DONE = completedFuture(null);

    private static final Map<String, PulsarClient> clients = new ConcurrentHashMap<>();
    private static final Map<String, Sender> senders = new ConcurrentHashMap<>();
    private static final Map<String, Consumer<byte[]>> consumers = new ConcurrentHashMap<>();
    private static final Map<String, Reader<byte[]>> readers = new ConcurrentHashMap<>();
    private static final Map<String, MessageId> unacked = new ConcurrentHashMap<>();
    private static final AtomicLong received = new AtomicLong();

    private record Sender(Producer<byte[]> producer, String name, AtomicLong disconnected) {
        CompletableFuture<?> send(byte[] payload) {
            return producer.sendAsync(payload).thenRun(() -> {
                long last = producer.getLastDisconnectedTimestamp();
                if (disconnected.getAndSet(last) != last) {
                    System.out.println("> reconnected " + name);
                }
            });
        }
    }

    public static void main(String[] args) throws Exception {
        var input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split(" ");
            try {
                call(words).whenComplete((result, failure) -> answer(words[0], failure));
            } catch (Exception e) {
                answer(words[0], e);
            }
        }
        System.exit(0);
    }

    private static void answer(String number, Throwable failure) {
        System.out.println(failure == null ? "> ok " + number : "> failed " + number + " " + failure.toString().replace('\n', ' '));
    }

    private static CompletableFuture<?> call(String[] w) throws Exception {
        String number = w[0], subject = w[2];
        switch (w[1]) {
            case "client" -> clients.put(number, PulsarClient.builder().serviceUrl(subject).operationTimeout(Suite.PATIENCE, SECONDS).build());
            case "producer" -> senders.put(number, new Sender(
                    producer(clients.get(subject), w[3], w[4], Integer.parseInt(w[5]), Long.parseLong(w[6]), Integer.parseInt(w[7])), w[4], new AtomicLong()));
            case "subscribe" -> consumers.put(number,
                    consumer(clients.get(subject), w[3], w[4], SubscriptionType.valueOf(w[5]), Boolean.parseBoolean(w[6]), Boolean.parseBoolean(w[7])));
            case "read" -> readers.put(number, clients.get(subject).newReader().topic(w[3]).startMessageId(MessageId.earliest).create());
            case "listen" -> {
                return listen(subject, readers.containsKey(subject) ? readers.get(subject)::readNext : consumers.get(subject)::receive);
            }
            case "send" -> {
                return senders.get(subject).send(Base64.getDecoder().decode(w[3]));
            }
            case "flush" -> {
                return senders.get(subject).producer().flushAsync();
            }
            case "ack" -> {
                return consumers.get(subject).acknowledgeAsync(unacked.remove(w[3]));
            }
            case "cumulative" -> {
                return consumers.get(subject).acknowledgeCumulativeAsync(unacked.remove(w[3]));
            }
            case "close" -> consumers.remove(subject).close();
            default -> throw new IllegalArgumentException(w[1]);
        }
        return DONE;
    }

    private static Producer<byte[]> producer(PulsarClient client, String topic, String name, int partition, long batchMillis, int chunkBytes)
            throws PulsarClientException {
        var builder = Suite.producer(client, Schema.BYTES, topic).messageRouter(new MessageRouter() {
            @Override
            public int choosePartition(Message<?> message, TopicMetadata metadata) {
                return partition;
            }
        });
        if (!name.equals("-")) {
            builder.producerName(name);
        }
        if (batchMillis > 0) {
            builder.enableBatching(true).batchingMaxPublishDelay(batchMillis, MILLISECONDS);
        }
        if (chunkBytes > 0) {
            builder.enableChunking(true).chunkMaxMessageSize(chunkBytes);
        }
        return builder.create();
    }

    private static Consumer<byte[]> consumer(PulsarClient client, String topic, String name, SubscriptionType type, boolean batchIndex, boolean receipts)
            throws PulsarClientException {
        var builder = receipts ? Suite.consumer(client, Schema.BYTES, topic) : client.newConsumer().topic(topic);
        if (batchIndex) {
            builder.enableBatchIndexAcknowledgment(true);
        }
        return builder.subscriptionName(name).subscriptionType(type).subscriptionInitialPosition(SubscriptionInitialPosition.Earliest).subscribe();
    }

    /** Prints messages until there is a failure, with which the result completes. */
    private static CompletableFuture<?> listen(String source, Callable<Message<byte[]>> next) {
        var ended = new CompletableFuture<Void>();
        new Thread(() -> {
            try {
                while (true) {
                    Message<byte[]> message = next.call();
                    String number = Long.toString(received.incrementAndGet());
                    if (consumers.containsKey(source)) {
                        unacked.put(number, message.getMessageId());
                    }
                    String id = message.getMessageId().toString().replace(" ", "");
                    System.out.println(String.join(" ", "> message", source, number, id, Base64.getEncoder().encodeToString(message.getData())));
                }
            } catch (Exception e) {
                ended.completeExceptionally(e);
            }
        }).start();
        return ended;
    }
}
