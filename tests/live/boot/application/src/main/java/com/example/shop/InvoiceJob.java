package com.example.shop;

import org.quartz.JobExecutionContext;
import org.springframework.scheduling.quartz.QuartzJobBean;

/** A job that keeps its worker until the gateway answers. */
public class InvoiceJob extends QuartzJobBean {
  private final PaymentGateway gateway;

  InvoiceJob(PaymentGateway gateway) {
    this.gateway = gateway;
  }

  @Override
  protected void executeInternal(JobExecutionContext context) {
    gateway.charge();
  }
}
