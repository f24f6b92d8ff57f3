package com.example.shop;

import static org.quartz.JobBuilder.newJob;
import static org.quartz.SimpleScheduleBuilder.repeatSecondlyForever;
import static org.quartz.TriggerBuilder.newTrigger;
import static org.quartz.impl.matchers.GroupMatcher.jobGroupEquals;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import javax.sql.DataSource;
import org.quartz.Job;
import org.quartz.JobDetail;
import org.quartz.Scheduler;
import org.quartz.SchedulerException;
import org.quartz.Trigger;
import org.springframework.beans.BeanWrapperImpl;
import org.springframework.stereotype.Component;

/** What the test can ask for, one command on a line. */
@Component
record Commands(Scheduler scheduler, DataSource pool, OrderService orders, PaymentGateway gateway, AdminPage admin) {
  void obeyInput() throws Exception {
    var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = input.readLine(); line != null; line = input.readLine()) {
      obey(line.split(" "));
      Events.tell("done");
    }
  }

  private void obey(String[] words) throws Exception {
    switch (words[0]) {
      case "schedule" -> schedule(words[1], Integer.parseInt(words[2]));
      case "unschedule" -> scheduler.deleteJobs(List.copyOf(scheduler.getJobKeys(jobGroupEquals(words[1]))));
      case "place-order" -> new Thread(orders::placeOrder, "checkout-1").start();
      case "answer-calls" -> gateway.answerCalls();
      case "set-pool" -> new BeanWrapperImpl(pool).setPropertyValue(words[1], words[2]);
      case "administer" -> admin.administer();
      default -> throw new IllegalArgumentException(words[0]);
    }
  }

  /** The jobs run every second, in a group that is named after their class. */
  private void schedule(String className, int jobs) throws ClassNotFoundException, SchedulerException {
    Class<? extends Job> type = Class.forName(getClass().getPackageName() + "." + className).asSubclass(Job.class);
    Map<JobDetail, Set<? extends Trigger>> triggers = new HashMap<>();
    for (int i = 0; i < jobs; i++) {
      String name = "sync-" + i;
      JobDetail job = newJob(type).withIdentity(name, className).usingJobData("contact", "canary@example.org").build();
      triggers.put(job, Set.of(newTrigger().withIdentity(name, className).withSchedule(repeatSecondlyForever()).build()));
    }
    // One call stores them all, before any of them can empty the pool.
    scheduler.scheduleJobs(triggers, false);
  }
}
