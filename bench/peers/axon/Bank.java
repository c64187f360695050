import static org.axonframework.modelling.command.AggregateLifecycle.apply;

import com.zaxxer.hikari.HikariDataSource;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ThreadLocalRandom;
import javax.cache.Caching;
import javax.cache.configuration.MutableConfiguration;
import javax.sql.DataSource;
import org.axonframework.commandhandling.CommandHandler;
import org.axonframework.commandhandling.SimpleCommandBus;
import org.axonframework.commandhandling.gateway.CommandGateway;
import org.axonframework.commandhandling.gateway.DefaultCommandGateway;
import org.axonframework.common.caching.JCacheAdapter;
import org.axonframework.common.transaction.NoTransactionManager;
import org.axonframework.eventsourcing.EventSourcingHandler;
import org.axonframework.eventsourcing.EventSourcingRepository;
import org.axonframework.eventsourcing.eventstore.EmbeddedEventStore;
import org.axonframework.eventsourcing.eventstore.jdbc.JdbcEventStorageEngine;
import org.axonframework.eventsourcing.eventstore.jdbc.PostgresEventTableFactory;
import org.axonframework.modelling.command.AggregateAnnotationCommandHandler;
import org.axonframework.modelling.command.AggregateIdentifier;
import org.axonframework.modelling.command.TargetAggregateIdentifier;
import org.axonframework.serialization.Serializer;
import org.axonframework.serialization.json.JacksonSerializer;

/**
 * Deposits on Axon Framework, with a JDBC event store.
 *
 * <p>Arguments: a JDBC URL, accounts, callers, and the milliseconds of the warm-up and of the run.
 */
public final class Bank {
    private static final int CONNECTIONS = 32;

    public record Open(String id) {}

    public record Deposit(@TargetAggregateIdentifier String id, long amount) {}

    public record Opened(String id) {}

    public record Deposited(long amount) {}

    public static final class Account {
        @AggregateIdentifier private String id;
        private long balance;

        Account() {}

        @CommandHandler
        Account(Open command) {
            apply(new Opened(command.id()));
        }

        @CommandHandler
        long handle(Deposit command) {
            apply(new Deposited(command.amount()));
            return balance;
        }

        @EventSourcingHandler
        void on(Opened event) {
            id = event.id();
        }

        @EventSourcingHandler
        void on(Deposited event) {
            balance += event.amount();
        }
    }

    public static void main(String[] args) throws Exception {
        int accounts = Integer.parseInt(args[1]);
        int callers = Integer.parseInt(args[2]);
        ExecutorService threads = Executors.newFixedThreadPool(callers);
        try (HikariDataSource pool = new HikariDataSource()) {
            pool.setJdbcUrl(args[0]);
            pool.setMaximumPoolSize(CONNECTIONS);
            CommandGateway gateway = assemble(pool);

            List<Callable<Object>> openings = new ArrayList<>();
            for (int n = 0; n < accounts; n++) {
                Open open = new Open("account-" + n);
                openings.add(() -> gateway.sendAndWait(open));
            }
            for (Future<Object> opening : threads.invokeAll(openings)) {
                opening.get();
            }

            Load load = new Load(gateway, threads, accounts, callers);
            int warmUp = load.run(Duration.ofMillis(Long.parseLong(args[3]))).size();
            long began = System.nanoTime();
            List<Long> latencies = load.run(Duration.ofMillis(Long.parseLong(args[4])));
            long elapsed = System.nanoTime() - began;

            Collections.sort(latencies);
            int answered = latencies.size();
            Files.writeString(Path.of("tally.json"), """
                {"Answered": %s, "Deposited": %s, "Elapsed": %s, "P50": %s, "P99": %s}
                """.formatted(answered, warmUp + answered, elapsed, latencies.get(answered / 2), latencies.get(answered * 99 / 100)));
        } finally {
            threads.shutdownNow();
        }
    }

    /** Wires the parts by hand, since Axon's configurer would also start its update checker. */
    private static CommandGateway assemble(DataSource pool) {
        Serializer json = JacksonSerializer.defaultSerializer();
        // A command has one event, so its insert is atomic without the round trips of a transaction.
        JdbcEventStorageEngine engine = JdbcEventStorageEngine.builder()
                .connectionProvider(pool::getConnection)
                .transactionManager(NoTransactionManager.INSTANCE)
                .eventSerializer(json)
                .snapshotSerializer(json)
                .build();
        engine.createSchema(PostgresEventTableFactory.INSTANCE);

        MutableConfiguration<Object, Object> byReference = new MutableConfiguration<>().setStoreByValue(false);
        EventSourcingRepository<Account> repository = EventSourcingRepository.builder(Account.class)
                .eventStore(EmbeddedEventStore.builder().storageEngine(engine).build())
                .cache(new JCacheAdapter(Caching.getCachingProvider().getCacheManager().createCache("accounts", byReference)))
                .build();

        SimpleCommandBus bus = SimpleCommandBus.builder().build();
        AggregateAnnotationCommandHandler.<Account>builder().aggregateType(Account.class).repository(repository).build().subscribe(bus);
        return DefaultCommandGateway.builder().commandBus(bus).build();
    }

    private record Load(CommandGateway gateway, ExecutorService threads, int accounts, int callers) {
        /** Runs blocking callers for a time, and returns each deposit's latency in nanoseconds. */
        List<Long> run(Duration time) throws Exception {
            long until = System.nanoTime() + time.toNanos();
            Callable<List<Long>> caller = () -> repeat(until);
            List<Long> all = new ArrayList<>();
            for (Future<List<Long>> own : threads.invokeAll(Collections.nCopies(callers, caller))) {
                all.addAll(own.get());
            }
            return all;
        }

        private List<Long> repeat(long until) {
            List<Long> latencies = new ArrayList<>();
            for (long sent = System.nanoTime(); sent - until < 0; sent = System.nanoTime()) {
                gateway.sendAndWait(new Deposit("account-" + ThreadLocalRandom.current().nextInt(accounts), 1));
                latencies.add(System.nanoTime() - sent);
            }
            return latencies;
        }
    }
}
