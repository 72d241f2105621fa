package peers;

import java.lang.ref.WeakReference;
import java.util.Scanner;

/**
 * Runs the contender that its argument names, once for each line "NAME TOPIC EVENTS" of standard
 * input, so that a warm-up and the timed runs share one JVM. See bench/contenders.py.
 */
public final class Main {
  interface Contender {
    void run(Job job) throws Exception;
  }

  private static volatile byte[] garbage;

  private Main() {}

  public static void main(String[] arguments) throws Exception {
    Thread.setDefaultUncaughtExceptionHandler((thread, error) -> fail(error));
    Contender contender =
        switch (arguments[0]) {
          case "flink" -> new FlinkRanking();
          case "streams" -> new StreamsRanking();
          case "lua" -> new LuaConsumer();
          case "batches" -> new BatchConsumer();
          case "postgres" -> new PostgresConsumer();
          default -> throw new IllegalArgumentException("unknown contender " + arguments[0]);
        };
    if (!(contender instanceof PlainConsumer)) {
      touchYoungGeneration();
    }
    Scanner input = new Scanner(System.in);
    System.out.println("ready");
    while (input.hasNext()) {
      if (Job.SHOP_FORMAT) {
        UuidItems.clear();
      }
      System.gc();
      contender.run(new Job(input.next(), input.next(), input.nextLong()));
      System.out.println("ready");
    }
    System.exit(0);
  }

  /** Allocates until the first collection, so that a timed run need not fault those pages in. */
  private static void touchYoungGeneration() {
    var first = new WeakReference<>(new Object());
    while (first.get() != null) {
      garbage = new byte[1 << 20];
    }
  }

  static void fail(Throwable error) {
    error.printStackTrace();
    Runtime.getRuntime().halt(1);
  }
}
