package com.example.shop;

import org.quartz.JobExecutionContext;
import org.springframework.scheduling.quartz.QuartzJobBean;

/** A job that ends at once. */
public class SyncJob extends QuartzJobBean {
  @Override
  protected void executeInternal(JobExecutionContext context) {
    Events.tell("fired");
  }
}
