package depot;

import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Date;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.Callable;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import javax.management.ObjectName;
import javax.sql.DataSource;
import org.quartz.*;
import org.quartz.impl.StdSchedulerFactory;
import org.quartz.listeners.JobListenerSupport;
import org.quartz.utils.ConnectionProvider;
import org.quartz.utils.DBConnectionManager;
import org.slf4j.LoggerFactory;
import org.slf4j.bridge.SLF4JBridgeHandler;

/** Runs one node through one fault, and ends. Arguments: the pool, the driver, the port, the database, the fault, a file for a dump. */
public class Stage {
    static DataSource pool;
    static final List<Connection> taken = new CopyOnWriteArrayList<>();
    static final CountDownLatch emptied = new CountDownLatch(Pools.SIZE);

    public static class TickJob implements Job {
        public void execute(JobExecutionContext context) {}
    }

    /** Waits until every job has started, as Quartz needs a connection to fire one. */
    public static class ExportJob implements Job {
        static final CountDownLatch started = new CountDownLatch(Pools.SIZE);

        public void execute(JobExecutionContext context) throws JobExecutionException {
            try {
                started.countDown();
                started.await();
                taken.add(pool.getConnection());
                emptied.countDown();
                Thread.sleep(context.getMergedJobDataMap().getLong("runsMs"));
            } catch (SQLException | InterruptedException error) {
                throw new JobExecutionException(error, true);
            }
        }
    }

    public static class Audit extends JobListenerSupport {
        public String getName() {
            return "audit";
        }

        public void jobToBeExecuted(JobExecutionContext context) {
            throw new IllegalStateException("canary");
        }
    }

    public static void main(String[] arguments) throws Exception {
        // No failure of the stage may leave a JVM behind.
        inBackground("watchdog", () -> {
            Thread.sleep(120_000);
            Runtime.getRuntime().halt(2);
            return null;
        });
        SLF4JBridgeHandler.removeHandlersForRootLogger();
        SLF4JBridgeHandler.install();
        String fault = arguments[4];
        var relay = new Relay(Integer.parseInt(arguments[2]));
        String url = "jdbc:%s://127.0.0.1:%d/%s?user=scheduler".formatted(arguments[1], relay.port(), arguments[3]);
        var kind = (Pools) Class.forName("depot.Pools$" + arguments[0]).getDeclaredConstructor().newInstance();
        pool = kind.open(url, fault.equals("leak"));
        Scheduler scheduler = scheduler(arguments[1].equals("postgresql") && !fault.equals("wrong-delegate"));
        schedule(scheduler, JobBuilder.newJob(TickJob.class).withIdentity("canary-tick").usingJobData("canary", "1"), true);
        switch (fault) {
            case "empty-pool", "leak" -> {
                for (int job = 0; job < Pools.SIZE; job++) {
                    long runsMs = fault.equals("leak") ? 0 : 60_000;
                    schedule(scheduler, JobBuilder.newJob(ExportJob.class).usingJobData("runsMs", runsMs), false);
                }
            }
            case "missing-class", "misfired-class" -> update("QRTZ_JOB_DETAILS SET JOB_CLASS_NAME = 'depot.GoneJob'");
            case "no-detail-row" -> update("QRTZ_TRIGGERS SET TRIGGER_TYPE = 'CRON'");
            case "listener" -> scheduler.getListenerManager().addJobListener(new Audit());
            default -> {}
        }
        if (fault.equals("misfired-class") || fault.equals("no-detail-row")) {
            update("QRTZ_TRIGGERS SET NEXT_FIRE_TIME = NEXT_FIRE_TIME - 3600000");
        }
        scheduler.start();
        switch (fault) {
            case "empty-pool" -> {
                emptied.await();
                dumpWhileRequestsWait(Path.of(arguments[5]));
            }
            case "leak" -> {
                emptied.await();
                TimeUnit.SECONDS.sleep(Pools.LEAK_S);
            }
            case "lost-connection" -> {
                TimeUnit.SECONDS.sleep(2);
                relay.cut();
                TimeUnit.SECONDS.sleep(3);
            }
            default -> {}
        }
        TimeUnit.SECONDS.sleep(4);
        // The report advises this for a class that is gone.
        if (fault.endsWith("-class") && !scheduler.deleteJob(JobKey.jobKey("canary-tick"))) {
            Runtime.getRuntime().halt(1);
        }
        System.out.flush();
        Runtime.getRuntime().halt(0);
    }

    static Scheduler scheduler(boolean usesPostgresDelegate) throws SchedulerException {
        DBConnectionManager.getInstance().addConnectionProvider("depot", new ConnectionProvider() {
            public Connection getConnection() throws SQLException {
                return pool.getConnection();
            }

            public void initialize() {}

            public void shutdown() {}
        });
        var settings = new Properties();
        String delegate = usesPostgresDelegate ? "PostgreSQLDelegate" : "StdJDBCDelegate";
        for (String setting : List.of("scheduler.instanceName=main", "scheduler.instanceId=n1", "scheduler.skipUpdateCheck=true",
                "scheduler.idleWaitTime=1000", "threadPool.threadCount=6", "jobStore.class=org.quartz.impl.jdbcjobstore.JobStoreTX",
                "jobStore.dataSource=depot", "jobStore.isClustered=true", "jobStore.clusterCheckinInterval=2000",
                "jobStore.driverDelegateClass=org.quartz.impl.jdbcjobstore." + delegate)) {
            settings.setProperty("org.quartz." + setting.split("=")[0], setting.split("=")[1]);
        }
        return new StdSchedulerFactory(settings).getScheduler();
    }

    static void schedule(Scheduler scheduler, JobBuilder job, boolean repeats) throws SchedulerException {
        var trigger = TriggerBuilder.newTrigger().startAt(new Date());
        if (repeats) {
            trigger.withIdentity("canary-trigger").withSchedule(SimpleScheduleBuilder.repeatSecondlyForever());
        }
        scheduler.scheduleJob(job.build(), trigger.build());
    }

    static void update(String change) throws SQLException {
        try (Connection connection = pool.getConnection()) {
            connection.setAutoCommit(true);
            connection.createStatement().executeUpdate("UPDATE " + change);
        }
    }

    /** Writes what `jcmd PID Thread.print` would, without the cost of a second JVM. */
    static void dumpWhileRequestsWait(Path file) throws Exception {
        var server = ManagementFactory.getPlatformMBeanServer();
        Callable<Object> dump = () -> server.invoke(new ObjectName("com.sun.management:type=DiagnosticCommand"), "threadPrint",
            new Object[] {new String[0]}, new String[] {String[].class.getName()});
        // The first call loads so many classes that the requests would have timed out.
        dump.call();
        for (int request = 1; request <= 3; request++) {
            inBackground("request-" + request, () -> {
                try {
                    pool.getConnection().close();
                } catch (SQLException error) {
                    LoggerFactory.getLogger(Stage.class).error("The request {} failed", "canary", error);
                }
                return null;
            });
        }
        Thread.sleep(Pools.TIMEOUT_MS / 3);
        Files.writeString(file, (String) dump.call());
    }

    static void inBackground(String name, Callable<?> work) {
        var thread = new Thread(new java.util.concurrent.FutureTask<>(work), name);
        thread.setDaemon(true);
        thread.start();
    }
}
