package peers;

import java.util.Scanner;

/**
 * Runs the contender that its argument names, once for each line "NAME TOPIC EVENTS" of standard
 * input, so that a warm-up and the timed runs share one JVM. See bench/contenders.py.
 */
public final class Main {
  interface Contender {
    void run(Job job) throws Exception;
  }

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
    Scanner input = new Scanner(System.in);
    System.out.println("ready");
    while (input.hasNext()) {
      System.gc();
      contender.run(new Job(input.next(), input.next(), input.nextLong()));
      System.out.println("ready");
    }
    System.exit(0);
  }

  static void fail(Throwable error) {
    error.printStackTrace();
    Runtime.getRuntime().halt(1);
  }
}
