import com.zaxxer.hikari.HikariDataSource;
import java.io.PrintStream;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.locks.LockSupport;
import org.quartz.*;
import org.quartz.impl.SchedulerRepository;
import org.quartz.impl.StdSchedulerFactory;
import org.quartz.utils.ConnectionProvider;
import org.quartz.utils.DBConnectionManager;

/**
 * Two Quartz nodes on the JDBC URL in args[0], or with -Dalone=true one that is not clustered. Prints a line for each firing,
 * and stops when its input closes. With -Dgauge=FILE it writes the time and the pools' active connections every 20 ms.
 * -DjobMillis is how long a job takes, and any -Dorg.quartz property overrides Quartz's settings.
 */
public class Workload {
  static final String SCHEDULER = "main";
  static final int BUSY_JOBS = 6;
  static final boolean ALONE = Boolean.getBoolean("alone");
  static final List<HikariDataSource> POOLS = new ArrayList<>();

  public static class Tick implements Job {
    public void execute(JobExecutionContext context) {
      LockSupport.parkNanos(Long.getLong("jobMillis", 0) * 1_000_000);
      System.out.println("fired");
    }
  }

  static Scheduler node(String id, String url) throws Exception {
    HikariDataSource pool = new HikariDataSource();
    pool.setJdbcUrl(url);
    pool.setUsername("scheduler");
    pool.setMaximumPoolSize(8);
    pool.getConnection().close(); // Starts the pool, and with it the gauge.
    POOLS.add(pool);
    DBConnectionManager.getInstance().addConnectionProvider(id, new ConnectionProvider() {
      public Connection getConnection() throws SQLException { return pool.getConnection(); }
      public void initialize() { }
      public void shutdown() { }
    });
    String delegate = url.startsWith("jdbc:postgresql") ? "PostgreSQLDelegate" : "StdJDBCDelegate";
    Properties settings = new Properties();
    settings.put("org.quartz.scheduler.instanceName", SCHEDULER);
    settings.put("org.quartz.scheduler.instanceId", id);
    settings.put("org.quartz.threadPool.threadCount", "5");
    settings.put("org.quartz.jobStore.class", "org.quartz.impl.jdbcjobstore.JobStoreTX");
    settings.put("org.quartz.jobStore.driverDelegateClass", "org.quartz.impl.jdbcjobstore." + delegate);
    settings.put("org.quartz.jobStore.dataSource", id);
    settings.put("org.quartz.jobStore.isClustered", String.valueOf(!ALONE));
    settings.putAll(System.getProperties());
    Scheduler scheduler = new StdSchedulerFactory(settings).getScheduler();
    SchedulerRepository.getInstance().remove(SCHEDULER); // Lets one JVM hold several nodes.
    return scheduler;
  }

  static void writeGauge(String path) {
    try (PrintStream out = new PrintStream(path)) {
      while (true) {
        int active = POOLS.stream().mapToInt(pool -> pool.getHikariPoolMXBean().getActiveConnections()).sum();
        out.println(System.currentTimeMillis() + " " + active);
        Thread.sleep(20);
      }
    } catch (Exception error) {
      error.printStackTrace();
    }
  }

  static void run(String url) throws Exception {
    List<Scheduler> nodes = ALONE ? List.of(node("node-0", url)) : List.of(node("node-0", url), node("node-1", url));
    String gauge = System.getProperty("gauge");
    if (gauge != null) new Thread(() -> writeGauge(gauge)).start();
    for (int i = 0; i < BUSY_JOBS; i++) {
      JobDetail job = JobBuilder.newJob(Tick.class).withIdentity("sync-" + i, "busy")
          .usingJobData("contact", "canary@example.org").build();
      Trigger trigger = TriggerBuilder.newTrigger().withIdentity("sync-" + i, "busy")
          .withSchedule(SimpleScheduleBuilder.repeatSecondlyForever()).build();
      nodes.get(0).deleteJob(job.getKey());
      nodes.get(0).scheduleJob(job, trigger);
    }
    for (Scheduler node : nodes) node.start();
    System.in.readAllBytes();
    for (Scheduler node : nodes) node.standby();
    for (Scheduler node : nodes) node.shutdown(true);
  }

  public static void main(String[] args) {
    try {
      run(args[0]);
    } catch (Exception error) {
      error.printStackTrace();
      System.exit(1); // Quartz's threads would keep the JVM alive.
    }
    System.exit(0);
  }
}
