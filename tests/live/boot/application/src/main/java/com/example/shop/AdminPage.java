package com.example.shop;

import static org.quartz.CalendarIntervalScheduleBuilder.calendarIntervalSchedule;
import static org.quartz.CronScheduleBuilder.cronSchedule;
import static org.quartz.DailyTimeIntervalScheduleBuilder.dailyTimeIntervalSchedule;
import static org.quartz.DateBuilder.tomorrowAt;
import static org.quartz.JobBuilder.newJob;
import static org.quartz.SimpleScheduleBuilder.repeatHourlyForever;
import static org.quartz.TriggerBuilder.newTrigger;

import java.util.List;
import org.quartz.DisallowConcurrentExecution;
import org.quartz.Job;
import org.quartz.JobExecutionContext;
import org.quartz.JobKey;
import org.quartz.PersistJobDataAfterExecution;
import org.quartz.ScheduleBuilder;
import org.quartz.Scheduler;
import org.quartz.SchedulerException;
import org.quartz.Trigger;
import org.quartz.TriggerKey;
import org.quartz.impl.calendar.WeeklyCalendar;
import org.quartz.impl.matchers.GroupMatcher;
import org.springframework.stereotype.Component;

/** Makes Quartz send the statements that firing alone does not. */
@Component
record AdminPage(Scheduler scheduler) {
  private static final String GROUP = "admin";
  private static final String CALENDAR = "weekdays";
  private static final JobKey JOB = new JobKey("rollup", GROUP);
  private static final TriggerKey TRIGGER = new TriggerKey("rollup", GROUP);

  /** Quartz blocks this job's triggers while it runs, and stores its data afterwards. */
  @DisallowConcurrentExecution
  @PersistJobDataAfterExecution
  public static class RollupJob implements Job {
    @Override
    public void execute(JobExecutionContext context) {
      context.getJobDetail().getJobDataMap().put("contact", "canary@example.org");
      Events.tell("rolled-up");
    }
  }

  void administer() throws SchedulerException {
    // A poll that takes no lock could deadlock with a change to a whole group.
    scheduler.standby();
    scheduler.addJob(newJob(RollupJob.class).withIdentity(JOB).storeDurably().build(), false);
    scheduler.addJob(scheduler.getJobDetail(JOB), true);
    scheduler.addCalendar(CALENDAR, new WeeklyCalendar(), false, false);
    List<ScheduleBuilder<?>> schedules =
        List.of(cronSchedule("0 0 3 * * ?"), repeatHourlyForever(), calendarIntervalSchedule(), dailyTimeIntervalSchedule());
    for (ScheduleBuilder<?> schedule : schedules) {
      Trigger trigger = newTrigger().withIdentity(TRIGGER).forJob(JOB).startAt(tomorrowAt(12, 0, 0))
          .modifiedByCalendar(CALENDAR).withSchedule(schedule).build();
      scheduler.scheduleJob(trigger);
      scheduler.rescheduleJob(TRIGGER, trigger);
      scheduler.addCalendar(CALENDAR, new WeeklyCalendar(), true, true);
      list();
      pauseAndResume();
      scheduler.unscheduleJob(TRIGGER);
    }
    scheduler.deleteCalendar(CALENDAR);
    scheduler.triggerJob(JOB);
    scheduler.start();
  }

  private void list() throws SchedulerException {
    scheduler.getJobGroupNames();
    scheduler.getTriggerGroupNames();
    scheduler.getPausedTriggerGroups();
    scheduler.getCalendarNames();
    scheduler.getCalendar(CALENDAR);
    scheduler.getJobKeys(GroupMatcher.groupEquals(GROUP));
    scheduler.getJobKeys(GroupMatcher.groupStartsWith(GROUP));
    scheduler.getTriggerKeys(GroupMatcher.groupEquals(GROUP));
    scheduler.getTriggerKeys(GroupMatcher.groupStartsWith(GROUP));
    scheduler.getTriggersOfJob(JOB);
    scheduler.getTriggerState(TRIGGER);
    scheduler.checkExists(JOB);
    scheduler.checkExists(TRIGGER);
  }

  private void pauseAndResume() throws SchedulerException {
    scheduler.pauseTrigger(TRIGGER);
    scheduler.resumeTrigger(TRIGGER);
    scheduler.pauseJob(JOB);
    scheduler.resumeJob(JOB);
    scheduler.pauseTriggers(GroupMatcher.groupEquals(GROUP));
    scheduler.resumeTriggers(GroupMatcher.groupEquals(GROUP));
    scheduler.pauseJobs(GroupMatcher.groupEquals(GROUP));
    scheduler.resumeJobs(GroupMatcher.groupEquals(GROUP));
    scheduler.resetTriggerFromErrorState(TRIGGER);
  }
}
