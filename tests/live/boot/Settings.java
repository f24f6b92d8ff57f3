import com.alibaba.druid.pool.DruidDataSource;
import com.alibaba.druid.spring.boot4.autoconfigure.DruidDataSourceAutoConfigure;
import com.zaxxer.hikari.HikariDataSource;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.reflect.Array;
import java.lang.reflect.Field;
import java.lang.reflect.Proxy;
import java.net.MalformedURLException;
import java.net.URL;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.Driver;
import java.sql.DriverPropertyInfo;
import java.util.Arrays;
import java.util.Map;
import java.util.Properties;
import java.util.TreeMap;
import java.util.logging.Logger;
import org.quartz.Scheduler;
import org.quartz.core.QuartzSchedulerResources;
import org.quartz.impl.jdbcjobstore.JobStoreSupport;
import org.quartz.spi.InstanceIdGenerator;
import org.quartz.utils.DBConnectionManager;
import org.quartz.utils.PoolingConnectionProvider;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.boot.jdbc.autoconfigure.DataSourceAutoConfiguration;
import org.springframework.boot.quartz.autoconfigure.QuartzAutoConfiguration;
import org.springframework.core.NestedExceptionUtils;
import org.springframework.core.io.DefaultResourceLoader;
import org.springframework.scheduling.quartz.LocalDataSourceJobStore;

/**
 * Starts Spring Boot once for each line of a folder, `druid` or `hikari`, and arguments, and prints what its scheduler
 * reports. The folder stands in for the application's resources. No scheduler fires, and no database is needed.
 */
public class Settings {
  private static Path resources;
  private static volatile boolean hasDroppedTables;

  @ImportAutoConfiguration({DataSourceAutoConfiguration.class, QuartzAutoConfiguration.class})
  static class Hikari {}

  @ImportAutoConfiguration({DruidDataSourceAutoConfigure.class, DataSourceAutoConfiguration.class, QuartzAutoConfiguration.class})
  static class Druid {}

  public static void main(String[] args) throws Exception {
    ClassLoader loader = new ClassLoader(Settings.class.getClassLoader()) {
      @Override
      protected URL findResource(String name) {
        try {
          return Files.exists(resources.resolve(name)) ? resources.resolve(name).toUri().toURL() : null;
        } catch (MalformedURLException error) {
          throw new IllegalStateException(error);
        }
      }
    };
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    for (String line = input.readLine(); line != null; line = input.readLine()) {
      String[] fields = line.split("\t");
      resources = Path.of(fields[0]);
      hasDroppedTables = false;
      SpringApplication boot = new SpringApplication(new DefaultResourceLoader(loader), fields[1].equals("druid") ? Druid.class : Hikari.class);
      boot.setDefaultProperties(Map.of(
          "spring.main.banner-mode", "off",
          "logging.level.root", "off",
          "spring.quartz.auto-startup", "false",
          "spring.datasource.driver-class-name", IdleDriver.class.getName(),
          "spring.quartz.properties.org.quartz.scheduler.instanceIdGenerator.class", Generator.class.getName()));
      try (var context = boot.run(Arrays.copyOfRange(fields, 2, fields.length))) {
        System.out.println("started " + reported(context.getBean(Scheduler.class)));
      } catch (RuntimeException error) {
        System.out.println("failed " + NestedExceptionUtils.getMostSpecificCause(error).toString().replace('\n', ' '));
      }
    }
    // Quartz leaves the threads of a start that failed.
    System.exit(0);
  }

  private static Map<String, Object> reported(Scheduler scheduler) throws Exception {
    Object core = field(scheduler.getClass(), scheduler, "sched");
    var parts = (QuartzSchedulerResources) field(core.getClass(), core, "resources");
    Map<String, Object> values = new TreeMap<>();
    values.put("Workers", scheduler.getMetaData().getThreadPoolSize());
    values.put("BatchSize", parts.getMaxBatchSize());
    values.put("Store", scheduler.getMetaData().isJobStoreSupportsPersistence() ? "Database" : "Memory");
    if (parts.getJobStore() instanceof JobStoreSupport store) {
      values.put("MisfireThresholdMs", store.getMisfireThreshold());
      values.put("IsClustered", store.isClustered());
      values.put("AcquiresWithinLock", store.isAcquireTriggersWithinLock());
      values.put("IsSerializable", store.isTxIsolationLevelSerializable());
      values.put("Delegate", store.getDriverDelegateClass());
      values.put("DropsTables", hasDroppedTables);
      // Quartz generates an id only for a node of a cluster.
      if (store.isClustered()) values.put("InstanceId", scheduler.getSchedulerInstanceId());
      Object pool = poolOf(store);
      values.put("PoolSize", pool instanceof DruidDataSource druid ? druid.getMaxActive() : ((HikariDataSource) pool).getMaximumPoolSize());
      try (Connection connection = DBConnectionManager.getInstance().getConnection(store.getDataSource())) {
        values.put("Engine", connection.getMetaData().getDatabaseProductName());
      }
    }
    return values;
  }

  private static Object poolOf(JobStoreSupport store) throws Exception {
    if (store instanceof LocalDataSourceJobStore) return field(LocalDataSourceJobStore.class, store, "dataSource");
    var providers = (Map<?, ?>) field(DBConnectionManager.class, DBConnectionManager.getInstance(), "providers");
    return ((PoolingConnectionProvider) providers.get(store.getDataSource())).getDataSource();
  }

  private static Object field(Class<?> type, Object owner, String name) throws ReflectiveOperationException {
    Field field = type.getDeclaredField(name);
    field.setAccessible(true);
    return field.get(owner);
  }

  /** Quartz's own generator would look up the host's name. */
  public static class Generator implements InstanceIdGenerator {
    @Override
    public String generateInstanceId() {
      return "generated";
    }
  }

  /** Connects to nothing, takes every statement, and notes those that drop a table. */
  public static class IdleDriver implements Driver {
    private static <T> T idle(Class<T> type, String url) {
      return type.cast(Proxy.newProxyInstance(Settings.class.getClassLoader(), new Class<?>[] {type}, (self, method, arguments) -> {
        Class<?> result = method.getReturnType();
        if (method.getName().equals("execute") && arguments != null && arguments[0].toString().contains("DROP TABLE")) hasDroppedTables = true;
        return switch (method.getName()) {
          case "getDatabaseProductName" -> url.startsWith("jdbc:postgresql:") ? "PostgreSQL" : "MySQL";
          case "getURL" -> url;
          case "isValid", "getAutoCommit" -> true;
          case "equals" -> self == arguments[0];
          case "getUpdateCount" -> -1;
          default -> result.isInterface() ? idle(result, url)
              : result.isPrimitive() && result != void.class ? Array.get(Array.newInstance(result, 1), 0) : null;
        };
      }));
    }

    @Override public Connection connect(String url, Properties info) { return idle(Connection.class, url); }
    @Override public boolean acceptsURL(String url) { return true; }
    @Override public DriverPropertyInfo[] getPropertyInfo(String url, Properties info) { return new DriverPropertyInfo[0]; }
    @Override public int getMajorVersion() { return 1; }
    @Override public int getMinorVersion() { return 0; }
    @Override public boolean jdbcCompliant() { return false; }
    @Override public Logger getParentLogger() { return Logger.getGlobal(); }
  }
}
