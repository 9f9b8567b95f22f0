"""Makes the calls that it reads, as puppet_test.go describes. Apart from longer timeouts, the client has its defaults."""

import base64
import itertools
import sys
import threading

import pulsar

PATIENCE = 90  # seconds
BATCH_MESSAGES = 16  # so that a batch fits the small maxMessageSize that makes chunks

made = {}  # clients, producers, consumers and readers, by number
unacked = {}
received = itertools.count()
saying = threading.Lock()


def say(*words, to=sys.stdout):
    with saying:
        to.buffer.write((" ".join((">", *map(str, words))).replace("\n", " ") + "\n").encode())
        to.buffer.flush()


def client(url):
    return pulsar.Client(url, operation_timeout_seconds=PATIENCE)


def producer(owner, topic, name, partition, batch_millis, chunk_bytes):
    options = {"chunking_enabled": chunk_bytes != "0"}
    if name != "-":
        options["producer_name"] = name
    if batch_millis != "0":
        options.update(batching_enabled=True, batching_max_publish_delay_ms=int(batch_millis), batching_max_messages=BATCH_MESSAGES)
    return made[owner].create_producer(
        topic, send_timeout_millis=PATIENCE * 1000, max_pending_messages=0, message_router=lambda *_: int(partition), **options
    )


def subscribe(owner, topic, name, kind, batch_index, _receipts):
    return made[owner].subscribe(
        topic,
        name,
        consumer_type=getattr(pulsar.ConsumerType, kind),
        initial_position=pulsar.InitialPosition.Earliest,
        batch_index_ack_enabled=batch_index == "true",
    )


def listen(number, source):
    reads = isinstance(made[source], pulsar.Reader)
    try:
        while True:
            message, key = made[source].read_next() if reads else made[source].receive(), str(next(received))
            if not reads:
                unacked[key] = message
            # The library logs to standard output, and could cut into so long a line there.
            say("message", source, key, message.message_id(), base64.b64encode(message.data()).decode(), to=sys.stderr)
    except Exception as failure:
        say("failed", number, repr(failure))


def send(number, sender, payload):
    def answer(result, _id):
        say("ok", number) if result == pulsar.Result.Ok else say("failed", number, result)

    made[sender].send_async(base64.b64decode(payload), answer)


CALLS = {
    "client": client,
    "producer": producer,
    "subscribe": subscribe,
    "read": lambda owner, topic: made[owner].create_reader(topic, pulsar.MessageId.earliest),
    "flush": lambda sender: made[sender].flush(),
    "ack": lambda consumer, message: made[consumer].acknowledge(unacked.pop(message)),
    "cumulative": lambda consumer, message: made[consumer].acknowledge_cumulative(unacked.pop(message)),
    "close": lambda consumer: made.pop(consumer).close(),
}


def main():
    for line in sys.stdin:
        number, verb, *words = line.split()
        try:
            if verb == "send":
                send(number, *words)
            elif verb == "listen":
                threading.Thread(target=listen, args=(number, *words), daemon=True).start()
            else:
                if (result := CALLS[verb](*words)) is not None:
                    made[number] = result
                say("ok", number)
        except Exception as failure:
            say("failed", number, repr(failure))


if __name__ == "__main__":
    main()
