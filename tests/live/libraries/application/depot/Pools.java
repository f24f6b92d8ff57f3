package depot;

import com.alibaba.druid.pool.DruidDataSource;
import com.mchange.v2.c3p0.ComboPooledDataSource;
import com.zaxxer.hikari.HikariDataSource;
import io.agroal.api.AgroalDataSource;
import io.agroal.api.configuration.supplier.AgroalDataSourceConfigurationSupplier;
import java.time.Duration;
import javax.sql.DataSource;
import org.apache.commons.dbcp2.BasicDataSource;

/** Each pool with the same size and timeout. A pool has a class of its own, so that only its jars need to be there. */
interface Pools {
    int SIZE = 4;
    int TIMEOUT_MS = 1500;
    /** Longer than the timeout, as most detectors take a connection back, and the pool is to run empty first. */
    int LEAK_S = 6;

    DataSource open(String url, boolean detectsLeaks) throws Exception;

    class Hikari implements Pools {
        public DataSource open(String url, boolean detectsLeaks) {
            var pool = new HikariDataSource();
            pool.setJdbcUrl(url);
            pool.setMaximumPoolSize(SIZE);
            pool.setConnectionTimeout(TIMEOUT_MS);
            pool.setValidationTimeout(TIMEOUT_MS / 2);
            pool.setLeakDetectionThreshold(detectsLeaks ? LEAK_S * 1000 : 0);
            return pool;
        }
    }

    class Druid implements Pools {
        public DataSource open(String url, boolean detectsLeaks) {
            var pool = new DruidDataSource();
            pool.setUrl(url);
            pool.setMaxActive(SIZE);
            pool.setMaxWait(TIMEOUT_MS);
            pool.setValidationQuery("SELECT 1");
            pool.setTimeBetweenEvictionRunsMillis(1000);
            pool.setTimeBetweenConnectErrorMillis(3000);
            pool.setRemoveAbandoned(detectsLeaks);
            pool.setRemoveAbandonedTimeout(LEAK_S);
            pool.setLogAbandoned(true);
            return pool;
        }
    }

    class C3p0 implements Pools {
        public DataSource open(String url, boolean detectsLeaks) {
            var pool = new ComboPooledDataSource();
            pool.setJdbcUrl(url);
            pool.setMaxPoolSize(SIZE);
            pool.setCheckoutTimeout(TIMEOUT_MS);
            pool.setAcquireRetryAttempts(4);
            pool.setUnreturnedConnectionTimeout(detectsLeaks ? LEAK_S : 0);
            pool.setDebugUnreturnedConnectionStackTraces(detectsLeaks);
            return pool;
        }
    }

    class Dbcp implements Pools {
        public DataSource open(String url, boolean detectsLeaks) {
            var pool = new BasicDataSource();
            pool.setUrl(url);
            pool.setMaxTotal(SIZE);
            pool.setMaxWait(Duration.ofMillis(TIMEOUT_MS));
            if (detectsLeaks) {
                pool.setDurationBetweenEvictionRuns(Duration.ofSeconds(1));
                pool.setRemoveAbandonedOnMaintenance(true);
                pool.setRemoveAbandonedTimeout(Duration.ofSeconds(LEAK_S));
                pool.setLogAbandoned(true);
            }
            return pool;
        }
    }

    class Tomcat implements Pools {
        public DataSource open(String url, boolean detectsLeaks) throws Exception {
            var pool = new org.apache.tomcat.jdbc.pool.DataSource();
            pool.setUrl(url);
            pool.setDriverClassName(java.sql.DriverManager.getDriver(url).getClass().getName());
            pool.setInitialSize(1);
            pool.setMinIdle(1);
            pool.setMaxIdle(SIZE);
            pool.setMaxActive(SIZE);
            pool.setMaxWait(TIMEOUT_MS);
            pool.setTimeBetweenEvictionRunsMillis(1000);
            pool.setRemoveAbandoned(detectsLeaks);
            pool.setRemoveAbandonedTimeout(LEAK_S);
            pool.setLogAbandoned(true);
            return pool;
        }
    }

    /** Agroal logs nothing itself. It tells a leak only to a listener of the application's. */
    class Agroal implements Pools {
        public DataSource open(String url, boolean detectsLeaks) throws Exception {
            return AgroalDataSource.from(new AgroalDataSourceConfigurationSupplier()
                .connectionPoolConfiguration(pool -> pool.maxSize(SIZE)
                    .acquisitionTimeout(Duration.ofMillis(TIMEOUT_MS))
                    .connectionFactoryConfiguration(factory -> factory.jdbcUrl(url))));
        }
    }
}
