package com.example.shop;

import static org.quartz.DateBuilder.tomorrowAt;
import static org.quartz.JobBuilder.newJob;
import static org.quartz.TriggerBuilder.newTrigger;

import org.quartz.Scheduler;
import org.quartz.SchedulerException;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.stereotype.Service;
import org.springframework.transaction.annotation.Transactional;

@Service
class OrderService {
  private final JdbcTemplate database;
  private final Scheduler scheduler;
  private final PaymentGateway gateway;

  OrderService(JdbcTemplate database, Scheduler scheduler, PaymentGateway gateway) {
    this.database = database;
    this.scheduler = scheduler;
    this.gateway = gateway;
  }

  /** The scheduler's call joins this transaction, so Quartz's lock is held until the gateway answers. */
  @Transactional
  public void placeOrder() {
    database.update("INSERT INTO orders SELECT ?, id FROM this_session", "canary@example.org");
    try {
      scheduler.scheduleJob(newJob(SyncJob.class).build(), newTrigger().startAt(tomorrowAt(12, 0, 0)).build());
    } catch (SchedulerException error) {
      throw new IllegalStateException(error);
    }
    gateway.charge();
  }
}
