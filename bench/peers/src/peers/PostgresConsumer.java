package peers;

import it.unimi.dsi.fastutil.longs.Long2ObjectOpenHashMap;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/**
 * PostgreSQL alone. One transaction a batch inserts its ids, then upserts the sums of the new
 * events into a table with a score index. Both go in key order, which suits the indexes.
 */
final class PostgresConsumer extends PlainConsumer {
  private static final String TABLES =
      """
      DROP SCHEMA IF EXISTS peer CASCADE;
      CREATE SCHEMA peer;
      CREATE TABLE peer.seen (id bigint PRIMARY KEY);
      CREATE TABLE peer.score (label bigint, item bigint, points bigint, PRIMARY KEY (label, item));
      CREATE INDEX ON peer.score (label, points DESC)\
      """;
  private static final String INSERT_IDS =
      "INSERT INTO peer.seen SELECT unnest(?) ON CONFLICT DO NOTHING RETURNING id";
  private static final String UPSERT_SCORES =
      """
      INSERT INTO peer.score SELECT * FROM unnest(?, ?, ?)
      ON CONFLICT (label, item) DO UPDATE SET points = score.points + excluded.points\
      """;

  private final Connection database;

  PostgresConsumer() throws SQLException {
    var env = System.getenv();
    String url = "jdbc:postgresql://%s:%s/%s?ApplicationName=peer&prepareThreshold=-1";
    database =
        DriverManager.getConnection(
            url.formatted(env.get("PGHOST"), env.get("PGPORT"), env.get("PGDATABASE")),
            env.get("PGUSER"),
            null);
    database.setAutoCommit(false);
  }

  @Override
  public void run(Job job) throws Exception {
    try (var statement = database.createStatement()) {
      statement.execute(TABLES);
    }
    database.commit();
    super.run(job);
  }

  @Override
  void write(Job job, List<Event> batch) throws SQLException {
    var sums = sumBySlot(keepNew(batch));
    long[] slots = sums.keySet().toLongArray();
    Arrays.sort(slots);
    long[] labels = new long[slots.length];
    for (int i = 0; i < slots.length; i++) {
      boolean same = i > 0 && Slot.window(slots[i]) == Slot.window(slots[i - 1]);
      labels[i] = same ? labels[i - 1] : Long.parseLong(Slot.label(slots[i]));
    }
    try (var upsert = database.prepareStatement(UPSERT_SCORES)) {
      upsert.setObject(1, labels);
      upsert.setObject(2, Arrays.stream(slots).map(Slot::item).toArray());
      upsert.setObject(3, Arrays.stream(slots).map(sums::get).toArray());
      upsert.execute();
    }
    database.commit();
  }

  private List<Event> keepNew(List<Event> batch) throws SQLException {
    Long2ObjectOpenHashMap<Event> byId = new Long2ObjectOpenHashMap<>(batch.size());
    batch.forEach(event -> byId.putIfAbsent(event.id(), event));
    List<Event> fresh = new ArrayList<>();
    try (var insert = database.prepareStatement(INSERT_IDS)) {
      insert.setObject(1, byId.keySet().longStream().sorted().toArray());
      for (var inserted = insert.executeQuery(); inserted.next(); ) {
        fresh.add(byId.get(inserted.getLong(1)));
      }
    }
    return fresh;
  }
}
