package com.example.shop;

import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import javax.sql.DataSource;
import org.quartz.JobExecutionContext;
import org.quartz.JobExecutionException;
import org.springframework.scheduling.quartz.QuartzJobBean;

/** A job that never gives its connection back to the pool. */
public class ExportJob extends QuartzJobBean {
  private final DataSource pool;

  ExportJob(DataSource pool) {
    this.pool = pool;
  }

  @Override
  protected void executeInternal(JobExecutionContext context) throws JobExecutionException {
    Events.tell("exporting");
    try {
      Connection connection = pool.getConnection();
      try (Statement statement = connection.createStatement()) {
        statement.execute("SELECT COUNT(*) FROM orders");
      }
    } catch (SQLException error) {
      throw new JobExecutionException("No export for canary@example.org", error);
    }
  }
}
